#include "host/graph/lowering.hpp"

#include <set>

#include "host/graph/folded.hpp"
#include "host/ops/fusable.hpp"
#include "host/plugin/arguments.hpp"

namespace toolkit {
namespace {

void move_constants(Recording& recording, at::Device device) {
  const auto moved = [&](const at::Tensor& tensor) {
    return is_constant(tensor) ? tensor.to(device) : tensor;
  };
  for (Step& step : recording.steps) {
    for (Operand& operand : step.operands) replace_tensors(operand.constant, moved);
  }
  for (Value& value : recording.values) {
    if (value.constant.defined()) value.constant = moved(value.constant);
  }
}

/// Returns whether it could.
bool fold_into(Step& convolving, const Step& normalizing) {
  const auto first = fixed_arguments(convolving, "aten::convolution");
  const auto second = fixed_arguments(normalizing, "aten::batch_norm");
  if (!first || !second) return false;
  const kernels::Convolution convolution = convolution_of(*first);
  const kernels::BatchNorm norm = batch_norm_of(*second);
  if (norm.training || !norm.running_mean.defined() ||
      (convolution.transposed && convolution.groups > 1)) {
    return false;
  }
  std::tie(convolving.operands[1].constant, convolving.operands[2].constant) =
      folded_weights(convolution, norm);
  convolving.results = normalizing.results;
  return true;
}

void fold_norms(Recording& recording) {
  const auto readers = readers_of(recording);
  std::map<int, size_t> makers;
  for (Step& step : std::exchange(recording.steps, {})) {
    const int input = step.operands.at(0).values.empty() ? kNoValue : step.operands[0].values[0];
    const auto maker = makers.find(input);
    if (maker != makers.end() && readers[input].size() == 1 &&
        fold_into(recording.steps[maker->second], step))
      continue;
    for (const int result : step.results) {
      if (result != kNoValue) makers[result] = recording.steps.size();
    }
    recording.steps.push_back(std::move(step));
  }
}

/// Puts casts between the steps of a recording.
class Narrowing {
 public:
  Narrowing(Recording& recording, at::ScalarType precision)
      : recording_(recording), precision_(precision) {}

  void run() {
    for (Step& step : std::exchange(recording_.steps, {})) {
      const bool narrow = gains(step) || passes_on(step);
      for (Operand& operand : step.operands) cast(operand, narrow);
      for (const int result : step.results) {
        if (!narrow || result == kNoValue || !is_float(result)) continue;
        narrowed_.insert(result);
      }
      recording_.steps.push_back(std::move(step));
    }
    for (Port& port : recording_.outputs) port.value = cast(port.value, /*narrow=*/false);
  }

 private:
  /// As it was recorded.
  bool is_float(int value) const { return recording_.values[value].dtype == at::kFloat; }

  static bool gains(const Step& step) {
    const std::string& name = step.operation.operator_name().name;
    return name == "aten::convolution" || name == "aten::linear" ||
           name == "aten::scaled_dot_product_attention";
  }

  /// Whether it has only narrow tensors, and loses nothing by giving such.
  bool passes_on(const Step& step) const {
    static const std::set<std::string> kIndifferent{"aten::add",
                                                    "aten::cat",
                                                    "aten::chunk",
                                                    "aten::constant_pad_nd",
                                                    "aten::flatten",
                                                    "aten::gelu",
                                                    "aten::hardswish",
                                                    "aten::hardtanh",
                                                    "aten::leaky_relu",
                                                    "aten::max_pool2d",
                                                    "aten::max_pool3d",
                                                    "aten::permute",
                                                    "aten::relu",
                                                    "aten::reshape",
                                                    "aten::pixel_shuffle",
                                                    "aten::silu",
                                                    "aten::slice",
                                                    "aten::transpose",
                                                    "aten::upsample_nearest2d"};
    const auto is_narrow = [&](int value) { return narrowed_.contains(value); };
    return kIndifferent.contains(step.operation.operator_name().name) &&
           std::ranges::all_of(step.operands, [&](const Operand& operand) {
             return !operand.constant.isTensor() && std::ranges::all_of(operand.values, is_narrow);
           });
  }

  void cast(Operand& operand, bool narrow) {
    for (int& value : operand.values) value = cast(value, narrow);
    if (!narrow) return;
    replace_tensors(operand.constant, [&](const at::Tensor& tensor) {
      return tensor.scalar_type() == at::kFloat ? tensor.to(precision_) : tensor;
    });
  }

  int cast(int value, bool narrow) {
    if (!is_float(value) || narrowed_.contains(value) == narrow) return value;
    const auto [twin, is_new] = twins_.emplace(value, static_cast<int>(recording_.values.size()));
    if (!is_new) return twin->second;
    static const auto operation =
        c10::Dispatcher::singleton().findSchemaOrThrow("aten::to", "dtype");
    const at::ScalarType type = narrow ? precision_ : at::kFloat;
    recording_.values.push_back({recording_.values[value].sizes, type});
    recording_.steps.push_back(
        {operation, {{{}, {value}}, {type, {}}, {false, {}}, {false, {}}, {}}, {twin->second}});
    return twin->second;
  }

  Recording& recording_;
  at::ScalarType precision_;
  std::set<int> narrowed_;    ///< Recorded in float32, and now narrow.
  std::map<int, int> twins_;  ///< The same numbers in the other type.
};

}  // namespace

Recording lowered(Recording recording, at::Device device, at::ScalarType precision) {
  move_constants(recording, device);
  fold_norms(recording);
  if (precision != at::kFloat) Narrowing(recording, precision).run();
  return recording;
}

}  // namespace toolkit
