#include "host/export/quantizer.hpp"

#include <cmath>

#include <ATen/TensorOperators.h>
#include <ATen/ops/maximum.h>
#include <ATen/ops/zeros_like.h>

#include "host/export/folding.hpp"
#include "host/export/ranges.hpp"

namespace toolkit::onnx {
namespace {

constexpr float kMostActivation = 255;
constexpr float kMostWeight = 127;
/// Leaves room in an int32 for the sum of the products.
constexpr float kMostBias = 0x1p30F;
constexpr float kLeastScale = 1e-12F;

bool is_transposed(const Step& step) {
  return !is_linear_layer(step) && step.operands[6].constant.toBool();
}

/// No axis of a grouped transposed convolution's weight is that of the output channels.
bool has_integer_form(const Step& step) {
  return !is_transposed(step) || step.operands[8].constant.toInt() == 1;
}

Range range_of(const Quantization& form) {
  const auto zero = static_cast<float>(form.zero_point);
  return {-zero * form.scale, (kMostActivation - zero) * form.scale};
}

Quantization covering(const Range& range) {
  const auto [low, high] = hull(range, {});
  const float scale = std::max((high - low) / kMostActivation, kLeastScale);
  return {scale, static_cast<int>(std::lround(-low / scale))};
}

/// To uint8, or back to float32.
Wire requantized(Graph& graph, const Wire& wire, const Quantization& form) {
  const bool back = wire.dtype == at::kByte;
  return graph.node(
      back ? "DequantizeLinear" : "QuantizeLinear",
      {wire, graph.number(form.scale, at::kFloat), graph.number(form.zero_point, at::kByte)}, {},
      back ? at::kFloat : at::kByte);
}

/// Stores `values`, whose first axis has the `scales`, as integers of that type. With `swapped`,
/// the first two axes change places.
Wire stored_as_integers(Graph& graph, const at::Tensor& values, const at::Tensor& scales,
                        at::ScalarType dtype, bool swapped = false) {
  const at::Tensor levels = (values.transpose(0, -1) / scales).round().to(dtype).transpose(0, -1);
  return graph.node("DequantizeLinear",
                    {graph.constant(swapped ? levels.transpose(0, 1) : levels),
                     graph.constant(scales), graph.constant(at::zeros_like(scales, dtype))},
                    {{"axis", swapped ? 1 : 0}}, at::kFloat);
}

}  // namespace

Quantizer::Quantizer(const Calibration& calibration, std::vector<Recording>& recordings) {
  // The calibration knows a layer by its weights, so it is asked before they are folded.
  const Recording& first = recordings.front();
  std::vector<std::optional<Quantization>> found;
  for (const Step& step : first.steps) {
    if (Calibration::watches(first, step)) found.push_back(calibration.of(first, step));
  }
  fold_norms(recordings, /*may_copy=*/true);
  auto form = found.begin();
  for (const Step& step : first.steps) {
    if (!Calibration::watches(first, step)) continue;
    if (*form && has_integer_form(step)) layers_.emplace(step.results.front(), **form);
    ++form;
  }
  if (layers_.empty()) {
    throw InputError(
        "its calibration covers no layer that can run in int8; calibrate these weights again, or "
        "export them in another precision");
  }
  choose_values(first);
}

void Quantizer::choose_values(const Recording& recording) {
  Ranges measured(recording.values.size());
  std::vector<int> chosen;
  const auto readers = readers_of(recording);
  // Runtimes make a clipping part of the quantisation that follows it.
  const auto clipped_result = [&](const Step& step) {
    const std::vector<size_t>& next = readers[step.results[0]];
    const bool is_clipped = next.size() == 1 && next[0] < recording.steps.size() &&
                            only_clips(recording.steps[next[0]]);
    return (is_clipped ? recording.steps[next[0]] : step).results[0];
  };
  for (const Step& step : recording.steps) {
    if (!quantizes(step) || is_linear_layer(step)) continue;
    const int input = step.operands[0].values[0];
    const Range own = range_of(layers_.at(step.results[0]));
    measured[input] = hull(measured[input].value_or(own), own);
    chosen.insert(chosen.end(), {input, clipped_result(step)});
  }
  const Ranges ranges = inferred_ranges(recording, measured);
  for (const int value : chosen) {
    if (const std::optional<Range>& range = ranges[value]) values_.emplace(value, covering(*range));
  }
  // ONNX Runtime itself quantises any other convolution between two such values, as a depthwise one
  // may be, but with one scale for all channels.
  for (const Step& step : recording.steps) {
    if (!Calibration::watches(recording, step) || is_linear_layer(step) || !has_integer_form(step))
      continue;
    const auto input = values_.find(step.operands[0].values[0]);
    if (input != values_.end() && values_.contains(clipped_result(step)))
      layers_.emplace(step.results[0], input->second);
  }
}

Wires Quantizer::operands(Graph& graph, const Step& step, const Wire& input) {
  const Quantization& form = layers_.at(step.results.front());
  const bool is_linear = is_linear_layer(step);
  const at::Tensor& original = step.operands[1].constant.toTensor();
  const at::Tensor bias = is_linear || step.operands[2].constant.isNone()
                              ? at::Tensor()
                              : step.operands[2].constant.toTensor().detach();
  Weight& weight = weights_[original.unsafeGetTensorImpl()];
  if (!weight.scales.defined()) {
    at::Tensor values = is_transposed(step) ? original.detach().transpose(0, 1) : original.detach();
    if (form.smoothing.defined()) values = values * form.smoothing;
    weight.scales = (values.abs().flatten(1).amax(1) / kMostWeight).clamp_min(kLeastScale);
    if (bias.defined())
      weight.scales = at::maximum(weight.scales, bias.abs() / form.scale / kMostBias);
    weight.wire = stored_as_integers(graph, values, weight.scales, at::kChar,
                                     is_linear || is_transposed(step));
  }
  if (is_linear) {
    const Wire smoothed =
        form.smoothing.defined()
            ? graph.node("Mul", {input, graph.constant(form.smoothing.reciprocal())})
            : input;
    return {requantized(graph, requantized(graph, smoothed, form), form), weight.wire};
  }
  if (!bias.defined()) return {input, weight.wire};
  const float input_scale = values_.at(step.operands[0].values[0]).scale;
  return {input, weight.wire,
          stored_as_integers(graph, bias, weight.scales * input_scale, at::kInt)};
}

Wire Quantizer::held(Graph& graph, int value, const Wire& wire) const {
  return values_.contains(value) ? requantized(graph, wire, values_.at(value)) : wire;
}

Wire Quantizer::read(Graph& graph, int value, const Wire& held) const {
  return values_.contains(value) ? requantized(graph, held, values_.at(value)) : held;
}

}  // namespace toolkit::onnx
