#include "projector.hpp"

namespace rfdetr {
namespace {

/// What the files call "bn" is a layer norm.
tk::nn::Sequential conv_unit(const tk::Scope& s, int64_t in, int64_t out, int64_t kernel) {
  return {on_channels_last({s / "conv", in, out, {.kernel = kernel}}),
          tk::nn::LayerNorm(s / "bn", out), tk::silu};
}

}  // namespace

tk::nn::Layer on_channels_last(const tk::nn::Conv& convolution) {
  return [=](const tk::Tensor& x) {
    return convolution(x.permute({0, 3, 1, 2})).permute({0, 2, 3, 1});
  };
}

tk::nn::Layer projector(const tk::Scope& s, int64_t in, int64_t width, int64_t blocks) {
  const int64_t half = width / 2;
  const tk::nn::Sequential enter = conv_unit(s / "0.cv1", in, width, 1);
  std::vector<tk::nn::Sequential> chain;
  chain.reserve(blocks);
  for (int64_t i = 0; i < blocks; ++i) {
    chain.push_back({conv_unit(s / "0.m" / i / "cv1", half, half, 3),
                     conv_unit(s / "0.m" / i / "cv2", half, half, 3)});
  }
  const tk::nn::Sequential leave{conv_unit(s / "0.cv2", width + blocks * half, width, 1),
                                 tk::nn::LayerNorm(s / 1, width, 1e-6)};
  return [=](const tk::Tensor& x) {
    std::vector<tk::Tensor> parts{enter(x)};
    tk::Tensor y = parts[0].slice(3, half, width);
    for (const tk::nn::Sequential& block : chain) parts.push_back(y = block(y));
    return leave(cat(parts, 3));
  };
}

}  // namespace rfdetr
