#include "host/kernels/convolution.hpp"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/kernels/depthwise.hpp"
#include "host/kernels/layout.hpp"
#include "host/kernels/normalization.hpp"

namespace toolkit::kernels {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// `weight` is [far channels, near channels, kernel...], with its channels last.
Weights weights_of(const at::Tensor& weight, const std::vector<Triple>& places,
                   Direction direction) {
  const Grid grid = grid_of(weight);
  Weights weights{.data = grid.rows.data,
                  .taps = {},
                  .inputs = grid.channels,
                  .input_step = 1,
                  .outputs = grid.batch,
                  .output_step = grid.index(1, {}) * grid.rows.pitch};
  for (const Triple& place : places) weights.taps.push_back(grid.index(0, place) * grid.rows.pitch);
  if (direction == Direction::kSpread) {
    std::swap(weights.inputs, weights.outputs);
    std::swap(weights.input_step, weights.output_step);
  }
  return weights;
}

at::Tensor weight_gradient(const at::Tensor& near, const at::Tensor& far, const Geometry& geometry,
                           at::IntArrayRef sizes) {
  constexpr Direction kGather = Direction::kGather;
  at::Tensor result = empty_channels_last(sizes);
  if (geometry.depthwise) {
    RECORD_FUNCTION("toolkit::depthwise_weight_gradient", {});
    const Phase phase = geometry.phases(kGather).front();
    depthwise_weight_gradient(grid_of(near), phase.stencil, grid_of(far),
                              weights_of(result, phase.kernel_places, kGather));
  } else if (const auto tiling = geometry.tiling(kGather, false)) {
    RECORD_FUNCTION("toolkit::winograd_weight_gradient", {});
    winograd_weight_gradient(grid_of(near), *tiling, grid_of(far),
                             weights_of(result, geometry.winograd_places(kGather), kGather));
  } else {
    RECORD_FUNCTION("toolkit::direct_weight_gradient", {});
    direct_weight_gradient(grid_of(near), geometry.phases(kGather).front().stencil, grid_of(far),
                           result.data_ptr<float>(), geometry.paired);
  }
  return result;
}

struct ConvolutionUse : torch::CustomClassHolder {
  ConvolutionUse(const Geometry& shape, Direction way, bool biased)
      : geometry(shape), direction(way), has_bias(biased) {}
  Geometry geometry;
  Direction direction;
  bool has_bias;
};

struct ConvolutionFunction : torch::autograd::Function<ConvolutionFunction> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& input,
                            const at::Tensor& weight, const std::optional<at::Tensor>& bias,
                            const c10::intrusive_ptr<ConvolutionUse>& use) {
    context->saved_data["use"] = c10::IValue::make_capsule(use);
    context->save_for_backward({input, weight});
    return PackedWeights(weight, use->direction, false)
        .apply(input, use->geometry, {.bias = bias ? bias->const_data_ptr<float>() : nullptr});
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const auto& use = static_cast<const ConvolutionUse&>(*context->saved_data["use"].toCapsule());
    const variable_list saved = context->get_saved_variables();
    const at::Tensor& input = saved[0];
    const at::Tensor& weight = saved[1];
    const at::Tensor gradient = with_channels_last(gradients[0]);
    variable_list results(4);
    if (context->needs_input_grad(1)) {
      const bool gathers = use.direction == Direction::kGather;
      results[1] = weight_gradient(gathers ? input : gradient, gathers ? gradient : input,
                                   use.geometry, weight.sizes());
    }
    if (use.has_bias && context->needs_input_grad(2)) results[2] = channel_sums(gradient);
    if (context->needs_input_grad(0)) {
      results[0] =
          PackedWeights(weight, opposite(use.direction), false).apply(gradient, use.geometry, {});
    }
    return results;
  }
};

}  // namespace

std::optional<Geometry> Convolution::geometry(at::IntArrayRef input) const {
  const auto valid = [&](const std::vector<int64_t>& values, int64_t least) {
    return values.size() + 2 == input.size() && std::ranges::min(values) >= least;
  };
  if (!is_float_batch(weight) || weight.sizes().size() != input.size()) return std::nullopt;
  const bool depthwise =
      groups > 1 && !transposed && groups == weight.size(0) && weight.size(1) == 1;
  if ((groups != 1 && !depthwise) || !valid(stride, 1) || !valid(padding, 0) ||
      !valid(dilation, 1) || std::ranges::min(input) < 1 ||
      input[1] != weight.size(transposed ? 0 : 1) * groups ||
      (transposed && !valid(output_padding, 0))) {
    return std::nullopt;
  }
  if (bias.defined() && (!is_plain_float(bias) || !bias.is_contiguous() ||
                         bias.sizes() != at::IntArrayRef{weight.size(transposed ? 1 : 0)})) {
    return std::nullopt;
  }
  const Triple given = to_triple(input.slice(2), 1);
  Geometry shape{.batch = input[0],
                 .near = given,
                 .far = given,
                 .near_channels = weight.size(1) * groups,
                 .far_channels = weight.size(0),
                 .kernel = to_triple(weight.sizes().slice(2), 1),
                 .stride = to_triple(stride, 1),
                 .padding = to_triple(padding, 0),
                 .dilation = to_triple(dilation, 1),
                 .depthwise = depthwise};
  const Triple extra = transposed ? to_triple(output_padding, 0) : Triple{};
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t step = shape.stride[axis];
    const int64_t span =
        (shape.kernel[axis] - 1) * shape.dilation[axis] + 1 - 2 * shape.padding[axis];
    if (transposed) shape.near[axis] = (given[axis] - 1) * step + span + extra[axis];
    if (extra[axis] >= step || shape.near[axis] < std::max<int64_t>(span, 1)) return std::nullopt;
    shape.far[axis] = (shape.near[axis] - span) / step + 1;
  }
  return shape;
}

at::Tensor convolve(const at::Tensor& input, const Convolution& convolution,
                    Arithmetic arithmetic) {
  auto geometry = is_float_batch(input) ? convolution.geometry(input.sizes()) : std::nullopt;
  if (!geometry) return {};
  geometry->paired = arithmetic == Arithmetic::kBFloat16 && multiplies_pairs();
  const at::Tensor& bias = convolution.bias;
  return ConvolutionFunction::apply(
      with_channels_last(input), convolution.weight,
      bias.defined() ? std::optional(bias) : std::nullopt,
      c10::make_intrusive<ConvolutionUse>(*geometry, convolution.direction(), bias.defined()));
}

std::optional<Convolution> linear_as_convolution(at::IntArrayRef input, const at::Tensor& weight,
                                                 const at::Tensor& bias) {
  if (!is_plain_float(weight) || weight.dim() != 2 || input.size() < 2 ||
      input.back() != weight.size(1) || std::ranges::min(input) < 1) {
    return std::nullopt;
  }
  Convolution convolution{
      .weight = weight.reshape({weight.size(0), 1, 1, -1}).permute({0, 3, 1, 2}),
      .bias = bias,
      .stride = {1, 1},
      .padding = {0, 0},
      .dilation = {1, 1},
      .output_padding = {0, 0}};
  if (!convolution.geometry({1, input.back(), 1, 1})) return std::nullopt;
  return convolution;
}

at::Tensor rows_as_image(const at::Tensor& rows) {
  if (!rows.defined()) return rows;
  if (!rows.is_contiguous() || rows.requires_grad())
    return rows.reshape({1, 1, -1, rows.size(-1)}).permute({0, 3, 1, 2});
  // The same in one call, which counts in a replay.
  const int64_t channels = rows.size(-1);
  return rows.as_strided({1, channels, 1, rows.numel() / channels},
                         {rows.numel(), 1, rows.numel(), channels});
}

at::Tensor image_as_rows(const at::Tensor& image, at::IntArrayRef like) {
  std::vector<int64_t> sizes = like.vec();
  sizes.back() = image.size(1);
  return image.permute({0, 2, 3, 1}).reshape(sizes);
}

PackedWeights::PackedWeights(const at::Tensor& weight, Direction direction, bool for_many_calls,
                             at::Tensor scale)
    : weight_(with_channels_last(weight)),
      scale_(std::move(scale)),
      direction_(direction),
      for_many_calls_(for_many_calls) {}

Weights PackedWeights::weights(const std::vector<Triple>& places, Direction direction) const {
  Weights found = weights_of(weight_, places, direction);
  if (scale_.defined()) found.scale = scale_.const_data_ptr<float>();
  return found;
}

const WinogradFilter& PackedWeights::winograd_for(const Geometry& geometry,
                                                  const Tiling& tiling) const {
  const int64_t outputs = weight_.size(direction_ == Direction::kGather ? 0 : 1);
  const size_t kind = WinogradFilter::is_transformed_once(outputs, tiling, for_many_calls_) ? 1 : 0;
  const std::lock_guard lock(mutex_);
  std::optional<WinogradFilter>& filter = winograd_[kind];
  return filter ? *filter
                : filter.emplace(weights(geometry.winograd_places(direction_), direction_), tiling,
                                 for_many_calls_);
}

void PackedWeights::prepare(const Geometry& geometry) const {
  if (const auto tiling = geometry.tiling(direction_, for_many_calls_)) {
    winograd_for(geometry, *tiling);
  } else if (for_many_calls_ && !geometry.depthwise) {
    const std::lock_guard lock(mutex_);
    if (!direct_.empty()) return;
    std::vector<Filter> filters;
    for (const Phase& phase : geometry.phases(direction_))
      filters.push_back(kept_filter(weights(phase.kernel_places, direction_)));
    direct_ = std::move(filters);
  }
}

at::Tensor PackedWeights::apply(const at::Tensor& input, const Geometry& geometry,
                                const Finish& finish, at::Tensor output) const {
  const std::vector<int64_t> sizes = geometry.sizes(direction_, input.dim());
  const at::Tensor source = with_channels_last(input);
  if (!output.defined()) output = empty_channels_last(sizes);
  TORCH_CHECK(output.sizes() == at::IntArrayRef(sizes), "a convolution's output does not fit");
  const auto shapes = [&] { return std::vector<c10::IValue>{output, weight_}; };

  if (geometry.depthwise) {
    RECORD_FUNCTION("toolkit::depthwise_convolution", shapes());
    for (const Phase& phase : geometry.phases(direction_)) {
      depthwise_convolve(grid_of(source), phase.stencil,
                         weights(phase.kernel_places, Direction::kGather), grid_of(output), finish);
    }
    return output;
  }

  if (const auto tiling = geometry.tiling(direction_, for_many_calls_)) {
    RECORD_FUNCTION("toolkit::winograd_convolution", shapes());
    winograd_for(geometry, *tiling).convolve(grid_of(source), *tiling, grid_of(output), finish);
    return output;
  }

  RECORD_FUNCTION("toolkit::direct_convolution", shapes());
  prepare(geometry);
  const std::vector<Phase> phases = geometry.phases(direction_);
  for (size_t i = 0; i < phases.size(); ++i) {
    direct_convolve(
        grid_of(source), phases[i].stencil, weights(phases[i].kernel_places, direction_),
        for_many_calls_ ? &direct_[i] : nullptr, grid_of(output), finish, geometry.paired);
  }
  return output;
}

}  // namespace toolkit::kernels
