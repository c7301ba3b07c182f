#include "toolkit/sdk.hpp"

namespace {

using tk::Scope;
using tk::Tensor;

struct Block {
  tk::nn::Conv conv;
  tk::nn::BatchNorm norm;

  Block(const Scope& scope, int64_t in, int64_t out, int64_t stride = 1)
      : conv(scope / "conv", in, out, {.kernel = 3, .stride = stride}), norm(scope / "norm", out) {}

  Tensor operator()(const Tensor& x) const { return relu(norm(conv(x))); }
};

struct Network {
  int64_t width;
  Block stem;
  Block body;
  tk::nn::Conv head;

  explicit Network(const tk::Setup& setup)
      : width(setup.options["width"].as<int64_t>()),
        stem(Scope() / "stem", setup.description["channels"].as<int64_t>(), width, 2),
        body(Scope() / "body", width, width),
        head(Scope() / "head", width, 1, {.bias = true}) {}

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const Tensor image = batch["image"];            // [B, C, H, W]
    const Tensor logits = head(body(stem(image)));  // [B, 1, H/2, W/2]
    outputs.set("logits", upsample_bilinear2d(logits, {image.size(2), image.size(3)}, false));
  }
};

}  // namespace

TK_PLUGIN(tk::model<Network>("my_plugin"))
