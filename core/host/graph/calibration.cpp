#include "host/graph/calibration.hpp"

#include <cmath>
#include <numeric>

#include <ATen/ops/maximum.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "host/kernels/layout.hpp"

namespace toolkit {
namespace {

constexpr int64_t kIdentitySamples = 1024;
/// Weights that a model works out from others may be rounded differently on another processor.
constexpr double kIdentityTolerance = 1e-5;
/// A layer with fewer input or output channels meets a scan or gives a result. It costs little, and
/// its rounding would show. A photo has only 8 bits to begin with.
constexpr int64_t kLeastChannels = 8;
constexpr int64_t kColours = 3;
constexpr float kLevels = 255;

const at::Tensor& weight_of(const Step& step) { return step.operands[1].constant.toTensor(); }

/// The sizes, and then two sums over some of the weights' magnitudes.
at::Tensor identity_of(const at::Tensor& weight) {
  std::vector<double> identity(weight.sizes().begin(), weight.sizes().end());
  double plain = 0;
  double weighted = 0;
  const int64_t stride = weight.numel() / kIdentitySamples | 1;
  for (int64_t index = 0; index < weight.numel(); index += stride) {
    int64_t offset = 0;
    for (int64_t axis = weight.dim() - 1, rest = index; axis >= 0; rest /= weight.size(axis--))
      offset += rest % weight.size(axis) * weight.stride(axis);
    const double value = weight.const_data_ptr<float>()[offset];
    plain += std::abs(value);
    weighted += value * value * static_cast<double>(index / stride % 7 + (value < 0 ? 1 : 2));
  }
  identity.insert(identity.end(), {plain, weighted});
  return at::tensor(identity, at::kDouble);
}

/// A few channels of a transformer's tokens are far larger than the rest. As in SmoothQuant (Xiao
/// et al., 2023), the weights take over half of that spread.
at::Tensor smoothing_for(const at::Tensor& range) {
  const at::Tensor reach = range.abs().amax(0);
  const auto most = reach.max().item<float>();
  return reach.div(most).clamp_min(1e-3).sqrt();
}

std::string layer_key(size_t index, const char* part) { return fmt::format("{}/{}", index, part); }

}  // namespace

Calibration::Calibration(const std::map<std::string, at::Tensor>& stored) {
  const auto part = [&](const char* name, at::ScalarType type, int64_t rank) {
    const std::string key = layer_key(layers_.size(), name);
    const auto found = stored.find(key);
    if (found == stored.end() || found->second.scalar_type() != type ||
        found->second.dim() != rank || found->second.numel() == 0 ||
        (rank == 2 && found->second.size(0) != 2) || !found->second.isfinite().all().item<bool>()) {
      throw InputError("the int8 calibration is damaged at '{}'; calibrate again", key);
    }
    return found->second.contiguous();
  };
  while (2 * layers_.size() < stored.size())
    layers_.push_back({part("weights", at::kDouble, 1), part("range", at::kFloat, 2)});
}

std::map<std::string, at::Tensor> Calibration::tensors() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, at::Tensor> stored;
  for (size_t index = 0; index < layers_.size(); ++index) {
    stored[layer_key(index, "weights")] = layers_[index].identity;
    stored[layer_key(index, "range")] = layers_[index].range;
  }
  return stored;
}

bool Calibration::empty() const {
  const std::lock_guard lock(mutex_);
  return layers_.empty();
}

bool Calibration::watches(const Recording& recording, const Step& step) {
  const auto arguments =
      fixed_arguments(step, is_linear_layer(step) ? "aten::linear" : "aten::convolution");
  if (!arguments || !kernels::is_plain_float(weight_of(step))) return false;
  const Value& input = recording.values[step.operands[0].values[0]];
  return input.dtype == at::kFloat && input.sizes.size() > 1 && std::ranges::min(input.sizes) > 0;
}

size_t Calibration::index_of(const at::Tensor& identity) const {
  const auto numbers = [](const at::Tensor& tensor) {
    return std::span(tensor.const_data_ptr<double>(), tensor.numel());
  };
  const auto is_same = [&](const Layer& layer) {
    return std::ranges::equal(numbers(layer.identity), numbers(identity), [](double a, double b) {
      return std::abs(a - b) <= kIdentityTolerance * a;
    });
  };
  return std::ranges::find_if(layers_, is_same) - layers_.begin();
}

void Calibration::observe(const Step& step, const at::Tensor& input) {
  std::vector<int64_t> axes(input.dim());
  std::iota(axes.begin(), axes.end(), 0);
  axes.erase(is_linear_layer(step) ? axes.end() - 1 : axes.begin() + 1);
  const at::Tensor finite = input.nan_to_num(0, 0, 0);
  const at::Tensor low = finite.amin(axes);
  const at::Tensor high = finite.amax(axes);
  const at::Tensor identity = identity_of(weight_of(step));
  const std::lock_guard lock(mutex_);
  const size_t index = index_of(identity);
  if (index == layers_.size()) layers_.push_back({identity, at::stack({low, high})});
  at::Tensor& range = layers_[index].range;
  range = at::stack({at::minimum(range[0], low), at::maximum(range[1], high)});
}

void Calibration::require_fit(const Recording& recording) const {
  const std::lock_guard lock(mutex_);
  bool has_layers = false;
  for (const Step& step : recording.steps) {
    if (!watches(recording, step)) continue;
    if (index_of(identity_of(weight_of(step))) < layers_.size()) return;
    has_layers = true;
  }
  if (has_layers) {
    throw InputError(
        "the int8 calibration is of other weights than this network's; calibrate again, from a "
        "checkpoint that has none");
  }
}

std::optional<Quantization> Calibration::of(const Recording& recording, const Step& step) const {
  if (!watches(recording, step)) return std::nullopt;
  const at::Tensor& weight = weight_of(step);
  if (weight.dim() < 2 || weight.size(0) < kLeastChannels ||
      (weight.size(1) < kLeastChannels && (weight.size(1) != kColours || weight.dim() != 4)))
    return std::nullopt;
  const at::Tensor identity = identity_of(weight);
  const std::lock_guard lock(mutex_);
  const size_t index = index_of(identity);
  if (index == layers_.size()) return std::nullopt;
  at::Tensor range = layers_[index].range;
  const std::vector<int64_t>& sizes = recording.values[step.operands[0].values[0]].sizes;
  if (range.size(1) != (is_linear_layer(step) ? sizes.back() : sizes[1])) return std::nullopt;

  const at::Tensor smoothing = is_linear_layer(step) ? smoothing_for(range) : at::Tensor();
  if (smoothing.defined()) range = range.div(smoothing);
  // Zero must be exact, since it pads.
  const float low = std::min(range.min().item<float>(), 0.0F);
  const float scale = (std::max(range.max().item<float>(), 0.0F) - low) / kLevels;
  if (!std::isnormal(scale)) return std::nullopt;
  return Quantization{scale, static_cast<int>(std::lround(-low / scale)), smoothing};
}

}  // namespace toolkit
