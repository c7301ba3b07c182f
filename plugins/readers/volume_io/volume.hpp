// What the readers of all formats share. Their errors are BadInput, and name the file.
#pragma once

#include <cmath>
#include <optional>

#include "common/files/files.hpp"
#include "common/masks/segments.hpp"
#include "common/volumes/vectors.hpp"

namespace volume_io {

namespace fs = common::fs;
using common::cross;
using common::dot;
using common::normalized;

struct Volume {
  tk::Tensor voxels;  ///< [channels, z, y, x]: uint8 or int16 if the file is, otherwise float32.
  common::Matrix to_world;
  std::optional<common::Matrix> to_scanner{};  ///< A second place that the file gives.
  std::vector<common::Segment> segments{};
};

/// Throws unless a volume may have that many values.
void require_voxel_count(double count, const fs::path& file);

/// From a map of voxel centres, as files hold it. Throws if it is not invertible.
common::Matrix world_from_centers(const common::Matrix& centers, const fs::path& file);

/// From values in a file's order, whose `shape` is [later axes, z, y, x, components].
tk::Tensor channels_first(const tk::Tensor& values, const tk::Shape& shape);

/// From stored values to real ones.
struct Rescale {
  double slope = 1;
  double intercept = 0;

  bool operator==(const Rescale&) const = default;
  float operator()(double value) const { return static_cast<float>(value * slope + intercept); }
};

/// The `count` values that `fill` puts in a span of T, in the type of a Volume's.
template <class T, class Fill>
tk::Tensor read_values(const fs::path& file, int64_t count, Rescale rescale, const Fill& fill) {
  if constexpr (std::is_same_v<T, uint8_t> || std::is_same_v<T, int16_t>) {
    if (rescale == Rescale()) {
      const auto values = tk::Tensor::create<T>({count});
      fill(std::span<T>(values));
      return values.tensor();
    }
  }
  const auto values = tk::Tensor::create<float>({count});
  const auto real = [&](T value) { return rescale(static_cast<double>(value)); };
  if constexpr (std::is_same_v<T, float>) {
    fill(std::span<T>(values));
    if (rescale != Rescale()) std::ranges::transform(values, values.begin(), real);
  } else {
    std::vector<T> stored(count);
    fill(std::span<T>(stored));
    std::ranges::transform(stored, values.begin(), real);
  }
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  if (std::ranges::any_of(values, is_bad)) {
    tk::log(TK_WARNING, file.string() + ": values that are not finite are read as 0");
    std::ranges::replace_if(values, is_bad, 0.0F);
  }
  return values.tensor();
}

}  // namespace volume_io
