#include "toolkit/sdk.hpp"

namespace {

using tk::Scope;
using tk::Tensor;

struct Block {
  tk::nn::Conv conv1, conv2;
  tk::nn::BatchNorm norm1, norm2;

  Block(const Scope& scope, int64_t in, int64_t out, int64_t stride = 1)
      : conv1(scope / "conv1", in, out, {.kernel = 3, .stride = stride}),
        conv2(scope / "conv2", out, out, {.kernel = 3}),
        norm1(scope / "norm1", out),
        norm2(scope / "norm2", out) {}

  Tensor operator()(const Tensor& x) const { return relu(norm2(conv2(relu(norm1(conv1(x)))))); }
};

/// The coarse features at the size of the fine ones, beside them.
Tensor join(const Tensor& coarse, const Tensor& fine) {
  return tk::cat({upsample_bilinear2d(coarse, {fine.size(2), fine.size(3)}, false), fine}, 1);
}

struct UNet {
  int64_t n;
  Block down1, down2, down3, up2, up1;
  tk::nn::Conv head;

  explicit UNet(const tk::Setup& setup)
      : n(setup.options["width"].as<int64_t>()),
        down1(Scope() / "down1", setup.description["channels"].as<int64_t>(), n),
        down2(Scope() / "down2", n, 2 * n, 2),
        down3(Scope() / "down3", 2 * n, 4 * n, 2),
        up2(Scope() / "up2", 6 * n, 2 * n),
        up1(Scope() / "up1", 3 * n, n),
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
