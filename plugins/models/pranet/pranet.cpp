// PraNet (Fan et al., MICCAI 2020): a coarse map from a partial decoder, refined three times by
// reverse attention. Tensor names are those of the authors' checkpoints.
#include <vector>

#include "common/backbones/res2net.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::ConvNormAct;
using tk::nn::Sequential;

constexpr int64_t kWidth = 32;
constexpr int64_t kStride = 32;

/// Most of PraNet's units have no activation.
ConvNormAct conv_bn(const Scope& s, int64_t in, int64_t out, const tk::nn::Sizes& kernel,
                    int64_t dilation = 1) {
  return {s, in, out, {.kernel = kernel, .dilation = dilation}, nullptr};
}

Tensor resized_like(const Tensor& x, const Tensor& other) {
  return upsample_bilinear2d(x, {other.size(2), other.size(3)}, /*align_corners=*/false);
}

Tensor doubled(const Tensor& x) {
  return upsample_bilinear2d(x, {2 * x.size(2), 2 * x.size(3)}, /*align_corners=*/true);
}

/// Four branches that see ever further, to 32 channels.
struct ReceptiveFieldBlock {
  std::vector<Sequential> branches;
  ConvNormAct joined;
  ConvNormAct shortcut;

  ReceptiveFieldBlock(const Scope& s, int64_t in)
      : joined(conv_bn(s / "conv_cat", 4 * kWidth, kWidth, 3)),
        shortcut(conv_bn(s / "conv_res", in, kWidth, 1)) {
    branches.push_back({conv_bn(s / "branch0" / 0, in, kWidth, 1)});
    for (const int64_t n : {1, 2, 3}) {
      const Scope branch = s / tk::concat("branch", n);
      const int64_t reach = 2 * n + 1;
      branches.push_back({conv_bn(branch / 0, in, kWidth, 1),
                          conv_bn(branch / 1, kWidth, kWidth, {1, reach}),
                          conv_bn(branch / 2, kWidth, kWidth, {reach, 1}),
                          conv_bn(branch / 3, kWidth, kWidth, 3, reach)});
    }
  }

  Tensor operator()(const Tensor& x) const {
    const std::vector<Tensor> all{branches[0](x), branches[1](x), branches[2](x), branches[3](x)};
    const Tensor projected = shortcut(x);
    return relu(joined(cat(all, 1)) + projected);
  }
};

struct PartialDecoder {
  ConvNormAct up1, up2, up3, up4, up5, concat2, concat3, conv4;
  tk::nn::Conv conv5;

  explicit PartialDecoder(const Scope& s)
      : up1(conv_bn(s / "conv_upsample1", kWidth, kWidth, 3)),
        up2(conv_bn(s / "conv_upsample2", kWidth, kWidth, 3)),
        up3(conv_bn(s / "conv_upsample3", kWidth, kWidth, 3)),
        up4(conv_bn(s / "conv_upsample4", kWidth, kWidth, 3)),
        up5(conv_bn(s / "conv_upsample5", 2 * kWidth, 2 * kWidth, 3)),
        concat2(conv_bn(s / "conv_concat2", 2 * kWidth, 2 * kWidth, 3)),
        concat3(conv_bn(s / "conv_concat3", 3 * kWidth, 3 * kWidth, 3)),
        conv4(conv_bn(s / "conv4", 3 * kWidth, 3 * kWidth, 3)),
        conv5(s / "conv5", 3 * kWidth, 1, {.bias = true}) {}

  Tensor operator()(const Tensor& r2, const Tensor& r3, const Tensor& r4) const {
    const Tensor coarse = doubled(r4);  // [B, 32, H/16, W/16]
    const Tensor middle =
        concat2(tk::cat({up1(coarse) * r3, up4(coarse)}, 1));                // [B, 64, H/16, W/16]
    const Tensor fine = up2(doubled(coarse)) * up3(doubled(r3)) * r2;        // [B, 32, H/8, W/8]
    return conv5(conv4(concat3(tk::cat({fine, up5(doubled(middle))}, 1))));  // [B, 1, H/8, W/8]
  }
};

/// Corrects a map from the features of what that map takes for background.
struct ReverseAttention {
  struct Shape {
    int64_t in;
    int64_t width;
    int64_t depth;
    int64_t kernel;
    int64_t last_kernel;
  };
  Sequential layers;

  ReverseAttention(const std::string& prefix, const Shape& shape) {
    const auto scope = [&](int64_t n) { return Scope() / tk::concat(prefix, "_conv", n); };
    layers.push_back(conv_bn(scope(1), shape.in, shape.width, 1));
    for (int64_t i = 0; i < shape.depth; ++i)
      layers.push_back(
          ConvNormAct(scope(i + 2), shape.width, shape.width, {.kernel = shape.kernel}));
    layers.push_back(conv_bn(scope(shape.depth + 2), shape.width, 1, shape.last_kernel));
  }

  Tensor operator()(const Tensor& features, const Tensor& map) const {
    const Tensor guess = resized_like(map, features);
    return guess + layers((1 - guess.sigmoid()) * features);
  }
};

common::Trunk make_trunk(const tk::Setup& setup) {
  tk::require_input_multiple(setup.description, kStride);
  const Scope scope = (Scope() / "resnet").backbone();
  const auto channels = setup.description["channels"].as<int64_t>();
  const bool plain = setup.options["trunk"].as<std::string>() == "resnet50";
  setup.describe.set("backbone", plain ? "hf:timm/resnet50.a1_in1k" : "hf:timm/res2net50d.in1k");
  return plain ? common::resnet50(scope, channels) : common::res2net50(scope, channels);
}

class PraNet {
 public:
  explicit PraNet(const tk::Setup& setup) : trunk_(make_trunk(setup)) {}

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const Tensor image = batch["image"];
    const auto [x1, x2, x3, x4] = trunk_(image);
    const Tensor g5 = decoder_(rfb2_(x2), rfb3_(x3), rfb4_(x4));  // [B, 1, H/8, W/8]
    const Tensor g4 = attention4_(x4, g5);                        // [B, 1, H/32, W/32]
    const Tensor g3 = attention3_(x3, g4);                        // [B, 1, H/16, W/16]
    const Tensor g2 = attention2_(x2, g3);                        // [B, 1, H/8, W/8]
    outputs.set("lateral_5", resized_like(g5, image));
    outputs.set("lateral_4", resized_like(g4, image));
    outputs.set("lateral_3", resized_like(g3, image));
    outputs.set("lateral_2", resized_like(g2, image));  // The prediction.
  }

 private:
  common::Trunk trunk_;
  ReceptiveFieldBlock rfb2_{Scope() / "rfb2_1", 512};
  ReceptiveFieldBlock rfb3_{Scope() / "rfb3_1", 1024};
  ReceptiveFieldBlock rfb4_{Scope() / "rfb4_1", 2048};
  PartialDecoder decoder_{Scope() / "agg1"};
  ReverseAttention attention4_{
      "ra4", {.in = 2048, .width = 256, .depth = 3, .kernel = 5, .last_kernel = 1}};
  ReverseAttention attention3_{
      "ra3", {.in = 1024, .width = 64, .depth = 2, .kernel = 3, .last_kernel = 3}};
  ReverseAttention attention2_{"ra2",
                               {.in = 512, .width = 64, .depth = 2, .kernel = 3, .last_kernel = 3}};
};

}  // namespace

TK_PLUGIN(tk::model<PraNet>("pranet"))
