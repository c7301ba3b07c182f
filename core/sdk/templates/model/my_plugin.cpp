#include "toolkit/sdk.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::ConvNormAct;

struct Network {
  int64_t width;
  ConvNormAct stem;
  ConvNormAct body;
  tk::nn::Conv head;

  explicit Network(const tk::Setup& setup)
      : width(setup.options["width"].as<int64_t>()),
        stem(Scope() / "stem", setup.description["channels"].as<int64_t>(), width,
             {.kernel = 3, .stride = 2}),
        body(Scope() / "body", width, width, {.kernel = 3}),
        head(Scope() / "head", width, 1, {.bias = true}) {}

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const Tensor image = batch["image"];            // [B, C, H, W]
    const Tensor logits = head(body(stem(image)));  // [B, 1, H/2, W/2]
    outputs.set("logits", upsample_bilinear2d(logits, {image.size(2), image.size(3)}, false));
  }
};

}  // namespace

TK_PLUGIN(tk::model<Network>("my_plugin"))
