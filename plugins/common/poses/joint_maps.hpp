// What the codec and the losses for heatmaps share.
#pragma once

#include <cmath>

#include "common/poses/poses.hpp"
#include "toolkit/sdk/ops.hpp"

namespace common {

/// How a map becomes a distribution, for integral regression. Samples carry it as "joint_norm".
enum class MapNorm : uint8_t { kSigmoid, kSoftmax, kDivideSum };

/// [..., h, w], each summing to 1.
inline tk::Tensor to_distributions(const tk::Tensor& maps, MapNorm norm) {
  tk::Tensor rows = reshape(maps, {-1, maps.size(-2) * maps.size(-1)});
  if (norm != MapNorm::kDivideSum)
    rows = norm == MapNorm::kSigmoid ? sigmoid(rows) : softmax(rows, 1);
  return reshape(rows / unsqueeze(sum(rows, {1}), 1), maps.shape());
}

/// 0, 1, ... count - 1.
inline tk::Tensor cell_numbers(int64_t count) {
  const auto numbers = tk::Tensor::create<float>({count});
  for (int64_t i = 0; i < count; ++i) numbers[i] = static_cast<float>(i);
  return numbers.tensor();
}

/// For each of the maps [..., h, w], its first highest cell, or (0, 0) if none is above 0, and that
/// value.
inline Joints peaks_of(const tk::Tensor& maps) {
  const auto values = maps.values<float>();
  const auto width = static_cast<size_t>(maps.size(-1));
  const size_t area = width * maps.size(-2);
  Joints peaks;
  for (size_t start = 0; start < values.size(); start += area) {
    const std::span<const float> map = values.subspan(start, area);
    const auto highest = std::ranges::max_element(map);
    const size_t cell = *highest > 0 ? highest - map.begin() : 0;
    const size_t row = cell / width;
    peaks.push_back({static_cast<double>(cell % width), static_cast<double>(row), *highest});
  }
  return peaks;
}

/// PCK, for the joints of a batch in the cells of `maps` [B, K, h, w]: the mean over kinds of joint
/// of the share that lies within a twentieth of the map. Truths in the first two cells do not
/// count.
inline tk::Tensor pck_accuracy(const Joints& found, const Joints& truths, const tk::Tensor& maps) {
  const auto kinds = static_cast<size_t>(maps.size(1));
  double total = 0;
  double measured = 0;
  for (size_t kind = 0; kind < kinds; ++kind) {
    double hits = 0;
    double count = 0;
    for (size_t i = kind; i < truths.size(); i += kinds) {
      if (truths[i].weight <= 0 || truths[i].x <= 1 || truths[i].y <= 1) continue;
      const double distance =
          std::hypot((found[i].x - truths[i].x) / static_cast<double>(maps.size(3)),
                     (found[i].y - truths[i].y) / static_cast<double>(maps.size(2)));
      hits += distance < 0.05 ? 1 : 0;
      ++count;
    }
    total += count > 0 ? hits / count : 0;
    measured += count > 0 ? 1 : 0;
  }
  return tk::Tensor::from<double>({measured > 0 ? total / measured : 0}, {});
}

}  // namespace common
