#include "encoder.hpp"

namespace dfine {
namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::ConvNormAct;
using tk::nn::Layer;
using tk::nn::Sequential;

ConvNormAct unit(const Scope& s, int64_t in, int64_t out, const tk::nn::ConvOptions& options = {},
                 Layer activation = tk::silu) {
  return {s / "conv", s / "norm", in, out, options, std::move(activation)};
}

/// A 3x3 and a 1x1 convolution side by side, which outside training are one.
Layer rep_vgg(const Scope& s, int64_t width) {
  const ConvNormAct wide = unit(s / "conv1", width, width, {.kernel = 3}, nullptr);
  const ConvNormAct narrow = unit(s / "conv2", width, width, {}, nullptr);
  const auto scaled = [](const ConvNormAct& branch) {
    return branch.conv().weight() * branch.norm().scale().reshape({-1, 1, 1, 1});
  };
  return [=](const Tensor& x) {
    if (tk::context()->mode == TK_MODE_TRAIN) return silu(wide(x) + narrow(x));
    return silu(conv2d(x, scaled(wide) + pad(scaled(narrow), {1, 1, 1, 1}),
                       wide.norm().shift() + narrow.norm().shift(), 1));
  };
}

Layer cross_stage(const Scope& s, int64_t in, int64_t out, int64_t blocks) {
  Sequential deep{unit(s / "conv1", in, out)};
  for (int64_t i = 0; i < blocks; ++i) deep.push_back(rep_vgg(s / "bottlenecks" / i, out));
  const Layer shallow = unit(s / "conv2", in, out);
  return [=](const Tensor& x) { return deep(x) + shallow(x); };
}

/// From two joined maps to one: half of the channels pass two branches in turn, and all is joined.
Layer fusion(const Scope& s, const common::DfineShape& shape) {
  const int64_t width = shape.at("encoder_width")[0];
  const int64_t branch = shape.at("branch_width")[0];
  const int64_t blocks = shape.at("branch_blocks")[0];
  const Layer mix = unit(s / "conv1", 2 * width, 2 * width);
  const Sequential first{cross_stage(s / "csp_rep1", width, branch, blocks),
                         unit(s / "conv2", branch, branch, {.kernel = 3})};
  const Sequential second{cross_stage(s / "csp_rep2", branch, branch, blocks),
                          unit(s / "conv3", branch, branch, {.kernel = 3})};
  const Layer join = unit(s / "conv4", 2 * (width + branch), width);
  return [=](const Tensor& x) {
    const Tensor mixed = mix(x);
    const Tensor once = first(mixed.slice(1, width, 2 * width));
    return join(tk::cat({mixed, once, second(once)}, 1));
  };
}

/// [H * W, C]: the sines and the cosines of a cell's row, and then those of its column.
Tensor position_code(int64_t channels, int64_t height, int64_t width) {
  const int64_t count = channels / 4;
  const auto code = Tensor::create<float>({height * width, channels});
  for (int64_t i = 0; i < count; ++i) {
    const double frequency = std::pow(10000, -static_cast<double>(i) / static_cast<double>(count));
    for (int64_t place = 0; place < std::max(height, width); ++place) {
      const auto sine = static_cast<float>(std::sin(frequency * static_cast<double>(place)));
      const auto cosine = static_cast<float>(std::cos(frequency * static_cast<double>(place)));
      const auto write = [&](int64_t cell, int64_t block) {
        code[cell * channels + block * count + i] = sine;
        code[cell * channels + (block + 1) * count + i] = cosine;
      };
      for (int64_t x = 0; x < width && place < height; ++x) write(place * width + x, 0);
      for (int64_t y = 0; y < height && place < width; ++y) write(y * width + place, 2);
    }
  }
  return code.tensor();
}

}  // namespace

HybridEncoder::HybridEncoder(const Scope& model, const tk::Shape& channels,
                             const common::DfineShape& shape)
    : attend_(model / "encoder.encoder.0.layers.0", {.width = shape.at("encoder_width")[0],
                                                     .heads = kHeads,
                                                     .hidden = shape.at("encoder_hidden")[0],
                                                     .activation = tk::gelu}) {
  const int64_t width = shape.at("encoder_width")[0];
  const int64_t out = shape.at("decoder_width")[0];
  const auto projection = [](const Scope& s, int64_t from, int64_t to) {
    return ConvNormAct(s / 0, s / 1, from, to, {}, nullptr);
  };
  for (int64_t i = 0; i < std::ssize(channels); ++i) {
    inputs_.emplace_back(projection(model / "encoder_input_proj" / i, channels[i], width));
    outputs_.push_back(width == out ? Layer(Sequential())
                                    : projection(model / "decoder_input_proj" / i, width, out));
  }
  const Scope s = model / "encoder";
  for (int64_t i = 0; i + 1 < std::ssize(channels); ++i) {
    laterals_.emplace_back(unit(s / "lateral_convs" / i, width, width, {}, nullptr));
    top_down_.push_back(fusion(s / "fpn_blocks" / i, shape));
    const Scope down = s / "downsample_convs" / i;
    shrinks_.emplace_back(Sequential{
        unit(down / "conv1", width, width, {}, nullptr),
        unit(down / "conv2", width, width, {.kernel = 3, .stride = 2, .groups = width}, nullptr)});
    bottom_up_.push_back(fusion(s / "pan_blocks" / i, shape));
  }
}

std::vector<Tensor> HybridEncoder::operator()(std::vector<Tensor> maps) const {
  const size_t last = maps.size() - 1;
  for (size_t i = 0; i <= last; ++i) maps[i] = inputs_[i](maps[i]);
  const tk::Shape top = maps[last].shape();  // [B, C, H/32, W/32]
  maps[last] = attend_(common::as_tokens(maps[last]), position_code(top[1], top[2], top[3]))
                   .transpose(1, 2)
                   .reshape(top);

  for (size_t i = last; i > 0; --i) {
    maps[i] = laterals_[last - i](maps[i]);
    const Tensor enlarged = upsample_nearest2d(maps[i], {maps[i - 1].size(2), maps[i - 1].size(3)});
    maps[i - 1] = top_down_[last - i](tk::cat({enlarged, maps[i - 1]}, 1));
  }
  for (size_t i = 0; i < last; ++i)
    maps[i + 1] = bottom_up_[i](tk::cat({shrinks_[i](maps[i]), maps[i + 1]}, 1));
  for (size_t i = 0; i <= last; ++i) maps[i] = outputs_[i](maps[i]);
  return maps;
}

}  // namespace dfine
