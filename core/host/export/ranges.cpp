#include "host/export/ranges.hpp"

#include <set>

namespace toolkit::onnx {
namespace {

/// SiLU and GELU are all but 0 below the first, and fall short of their input by less than the
/// second.
constexpr float kGateFloor = -6;
constexpr float kGateShortfall = 0.28F;

const std::string& operation_name(const Step& step) { return step.operation.operator_name().name; }

bool gives_its_inputs_numbers(const Step& step) {
  static const std::set<std::string> names{"aten::cat",
                                           "aten::chunk",
                                           "aten::constant_pad_nd",
                                           "aten::contiguous",
                                           "aten::flatten",
                                           "aten::max_pool2d",
                                           "aten::max_pool3d",
                                           "aten::permute",
                                           "aten::pixel_shuffle",
                                           "aten::reshape",
                                           "aten::slice",
                                           "aten::transpose",
                                           "aten::upsample_bilinear2d",
                                           "aten::upsample_nearest2d",
                                           "aten::upsample_nearest3d",
                                           "aten::upsample_trilinear3d"};
  return names.contains(operation_name(step));
}

/// The operand, if it is one fixed number.
std::optional<float> number_in(const Operand& operand) {
  if (operand.constant.isScalar()) return operand.constant.toScalar().toFloat();
  if (!operand.constant.isTensor() || operand.constant.toTensor().numel() != 1) return std::nullopt;
  return operand.constant.toTensor().item<float>();
}

/// Of `value`, if the step's result is within `result`.
std::optional<Range> before_sum(const Step& step, int value, Range result, const Ranges& measured) {
  if (number_in(step.operands[2]) != 1) return std::nullopt;
  const Operand& other = step.operands[step.operands[0].values == std::vector{value} ? 1 : 0];
  if (const std::optional<float> shift = number_in(other))
    return Range{result.low - *shift, result.high - *shift};
  if (other.values.empty()) return std::nullopt;
  // An addend that was not measured is taken to be no larger than the sum.
  const Range addend = measured[other.values[0]].value_or(result);
  return Range{result.low - addend.high, result.high - addend.low};
}

std::optional<Range> before_step(const Step& step, int value, Range result,
                                 const Ranges& measured) {
  const std::string& name = operation_name(step);
  if (gives_its_inputs_numbers(step) || only_clips(step)) return result;
  if (name == "aten::silu" || name == "aten::gelu")
    return Range{kGateFloor, result.high + kGateShortfall};
  if (name == "aten::add") return before_sum(step, value, result, measured);
  const float factor = step.operands.size() > 1 ? number_in(step.operands[1]).value_or(0) : 0;
  if (name != "aten::mul" || factor == 0) return std::nullopt;
  const Range back{result.low / factor, result.high / factor};
  return factor > 0 ? back : Range{back.high, back.low};
}

class RangeFinder {
 public:
  RangeFinder(const Recording& recording, const Ranges& measured)
      : steps_(recording.steps),
        readers_(readers_of(recording)),
        measured_(measured),
        ranges_(measured) {}

  Ranges find() && {
    for (size_t index = steps_.size(); index-- > 0;) {
      for (const int value : steps_[index].results) {
        if (value == kNoValue) continue;
        if (!ranges_[value]) ranges_[value] = for_readers(value);
        bound(steps_[index], ranges_[value]);
      }
    }
    return std::move(ranges_);
  }

 private:
  /// Narrows the range of a step's result to what the step can give.
  static void bound(const Step& step, std::optional<Range>& range) {
    if (operation_name(step) == "aten::relu" && range) range->low = 0;
    if (operation_name(step) != "aten::hardtanh") return;
    const Range limits{step.operands[1].constant.toScalar().toFloat(),
                       step.operands[2].constant.toScalar().toFloat()};
    const Range wanted = range.value_or(limits);
    range = {std::max(wanted.low, limits.low), std::min(wanted.high, limits.high)};
  }

  std::optional<Range> for_readers(int value) const {
    std::optional<Range> all;
    for (const size_t reader : readers_[value]) {
      if (reader == steps_.size()) return std::nullopt;
      for (const int result : steps_[reader].results) {
        const std::optional<Range> after = result == kNoValue ? std::nullopt : ranges_[result];
        const auto own =
            after ? before_step(steps_[reader], value, *after, measured_) : std::nullopt;
        if (!own) return std::nullopt;
        all = hull(all.value_or(*own), *own);
      }
    }
    return all;
  }

  const std::vector<Step>& steps_;
  std::vector<std::vector<size_t>> readers_;
  const Ranges& measured_;
  Ranges ranges_;
};

}  // namespace

Range hull(const Range& a, const Range& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Ranges inferred_ranges(const Recording& recording, const Ranges& measured) {
  return RangeFinder(recording, measured).find();
}

bool only_clips(const Step& step) {
  return operation_name(step) == "aten::relu" || operation_name(step) == "aten::hardtanh";
}

}  // namespace toolkit::onnx
