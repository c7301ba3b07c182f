#include "host/graph/encodings.hpp"

#include <ranges>

#include "host/kernels/narrow.hpp"

namespace toolkit {
namespace {

using kernels::Arithmetic;
using kernels::Encoding;

/// With fewer outputs, a layer gives a result. It costs little, and its rounding would show.
constexpr int64_t kLeastNarrowOutputs = 8;
constexpr int64_t kLeastNarrowInputs = 3;
constexpr int64_t kWinogradSlots = 48;
constexpr int64_t kWinogradDepth = 96;

bool gains_in_bfloat16(const kernels::Convolution& convolution, const kernels::Geometry& geometry) {
  if (geometry.near_channels < kLeastNarrowInputs || geometry.far_channels < kLeastNarrowOutputs)
    return false;
  // Without AMX, bfloat16 only doubles the rate. On large, wide maps Winograd's algorithm does
  // more.
  const auto tiling = geometry.tiling(convolution.direction(), true);
  return !tiling || kernels::has_matrix_units() || tiling->slots() < kWinogradSlots ||
         std::min(geometry.near_channels, geometry.far_channels) * tiling->layers() <
             kWinogradDepth;
}

/// What the users of one value ask of it.
class Wishes {
 public:
  /// A user that would otherwise need a copy in that encoding.
  void need(const Encoding& encoding) { needed_.push_back(encoding); }
  /// A user that reads any encoding but a smoothed one.
  void prefer(const Encoding& encoding) {
    (encoding.is_float() ? needed_ : preferred_).push_back(encoding);
  }

  Encoding choice(bool may_smooth) const {
    if (std::ranges::any_of(needed_, &Encoding::is_float)) return {};
    if (std::ranges::any_of(needed_, &Encoding::is_smoothed)) {
      const bool agree =
          preferred_.empty() && std::ranges::count(needed_, needed_.front()) == std::ssize(needed_);
      return may_smooth && agree ? needed_.front() : Encoding{};
    }
    if (!needed_.empty()) return needed_.back();
    return preferred_.empty() ? Encoding{} : preferred_.back();
  }

 private:
  std::vector<Encoding> needed_, preferred_;
};

bool pools_any_encoding(const Recording& recording, const Step& step) {
  return max_pooling_of(recording, step) &&
         recording.values[step.results.front()].sizes[1] % 4 == 0;
}

/// `between` is for what a convolution gives to a sum or a norm.
void wish_for_inputs(const Chain& chain, const Encoding& between, std::vector<Wishes>& wishes) {
  if (chain.convolution || chain.on_rows) {
    wishes[chain.input].need(chain.encoding);
  } else {
    wishes[chain.input].prefer(between);
  }
  // The tokens of a transformer are summed over many layers, and stay in float32.
  if (chain.addend != kNoValue)
    wishes[chain.addend].prefer(chain.encoding.is_float() || chain.on_rows ? Encoding{} : between);
}

}  // namespace

Encoding LowPrecision::input_for(const Recording& recording, const Step& step,
                                 const Chain& chain) const {
  if (arithmetic == Arithmetic::kFloat32 || !chain.convolution) return {};
  const kernels::Geometry geometry = geometry_of(recording, chain);
  Encoding encoding{arithmetic};
  if (arithmetic == Arithmetic::kInt8) {
    const std::optional<Quantization> quantization = calibration->of(recording, step);
    if (!quantization) return {};
    encoding.quantization = *quantization;
  } else if (!gains_in_bfloat16(*chain.convolution, geometry)) {
    return {};
  }
  return kernels::NarrowConvolution::serves(*chain.convolution, geometry, encoding) ? encoding
                                                                                    : Encoding{};
}

std::vector<Encoding> encodings_for(const Recording& recording, const std::vector<Work>& works,
                                    Arithmetic arithmetic) {
  std::vector<Encoding> encodings(recording.values.size());
  std::vector<Wishes> wishes(recording.values.size());
  Encoding between;
  if (arithmetic != Arithmetic::kFloat32 && kernels::serves(Arithmetic::kBFloat16))
    between.arithmetic = Arithmetic::kBFloat16;
  for (const Port& port : recording.outputs) wishes[port.value].need({});
  for (const auto& [step, chain] : works | std::views::reverse) {
    if (chain) {
      if (!chain->convolution || !chain->encoding.is_float())
        encodings[chain->output] = wishes[chain->output].choice(chain->on_rows);
      wish_for_inputs(*chain, between, wishes);
      continue;
    }
    Encoding wanted;
    if (concatenates_channels(recording, *step))
      wanted = encodings[step->results.front()] = wishes[step->results.front()].choice(false);
    if (pools_any_encoding(recording, *step)) wanted = wishes[step->results.front()].choice(false);
    for (const Operand& operand : step->operands) {
      for (const int value : operand.values) wishes[value].prefer(wanted);
    }
  }
  for (const Step& step : recording.steps) {
    if (pools_any_encoding(recording, step))
      encodings[step.results.front()] = encodings[step.operands[0].values[0]];
  }
  return encodings;
}

}  // namespace toolkit
