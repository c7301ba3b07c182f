#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace toolkit {

/// The number of elements, if a tensor can have the shape that a file states. An axis of size 0
/// does not excuse the others, whose strides would overflow.
inline std::optional<int64_t> element_count(const std::vector<int64_t>& shape) {
  constexpr size_t kMostAxes = 32;
  constexpr int64_t kMostElements = int64_t{1} << 56;
  if (shape.size() > kMostAxes) return std::nullopt;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || size > kMostElements / count) return std::nullopt;
    count *= std::max<int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

}  // namespace toolkit
