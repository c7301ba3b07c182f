// Images that hold one value for each object.
#pragma once

#include <map>
#include <span>

#include "toolkit/sdk/object_masks.hpp"

namespace common {

/// The mask of each value but 0, in rows of `width` values, none of which is NaN.
template <class Value>
std::map<Value, tk::ObjectMask> masks_by_value(std::span<const Value> values, int64_t width) {
  std::map<Value, tk::ObjectMask> masks;
  for (int32_t y = 0; y * width < std::ssize(values); ++y) {
    const std::span<const Value> row = values.subspan(y * width, width);
    for (int32_t first = 0, last = 0; first < width; first = last) {
      while (last < width && row[last] == row[first]) ++last;
      if (row[first] != 0) masks[row[first]].add({y, first, last});
    }
  }
  return masks;
}

}  // namespace common
