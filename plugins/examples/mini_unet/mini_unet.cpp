#include "toolkit/sdk.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::ConvNormAct;
using tk::nn::Sequential;

Sequential block(const Scope& s, int64_t in, int64_t out, int64_t stride = 1) {
  return {ConvNormAct(s / "conv1", s / "norm1", in, out, {.kernel = 3, .stride = stride}),
          ConvNormAct(s / "conv2", s / "norm2", out, out, {.kernel = 3})};
}

/// The coarse features at the size of the fine ones, beside them.
Tensor join(const Tensor& coarse, const Tensor& fine) {
  return tk::cat({upsample_bilinear2d(coarse, {fine.size(2), fine.size(3)}, false), fine}, 1);
}

struct UNet {
  int64_t n;
  Sequential down1, down2, down3, up2, up1;
  tk::nn::Conv head;

  explicit UNet(const tk::Setup& setup)
      : n(setup.options["width"].as<int64_t>()),
        down1(block(Scope() / "down1", setup.description["channels"].as<int64_t>(), n)),
        down2(block(Scope() / "down2", n, 2 * n, 2)),
        down3(block(Scope() / "down3", 2 * n, 4 * n, 2)),
        up2(block(Scope() / "up2", 6 * n, 2 * n)),
        up1(block(Scope() / "up1", 3 * n, n)),
        head(Scope() / "head", n, 1, {.bias = true}) {}

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const Tensor fine = down1(batch["image"]);        // [B, n, H, W]
    const Tensor middle = down2(fine);                // [B, 2n, H/2, W/2]
    const Tensor coarse = down3(middle);              // [B, 4n, H/4, W/4]
    const Tensor raised = up2(join(coarse, middle));  // [B, 2n, H/2, W/2]
    outputs.set("logits", head(up1(join(raised, fine))));
  }
};

}  // namespace

TK_PLUGIN(tk::model<UNet>("mini_unet"))
