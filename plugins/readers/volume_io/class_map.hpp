// A predicted mask, for the formats that store each class by itself.
#pragma once

#include <array>
#include <bitset>

#include "volume.hpp"

namespace volume_io {

/// A segment for each of the description's classes, with the value that the training data had.
std::vector<common::Segment> class_segments(const tk::Node& description);

/// Red, green and blue for class `id`, as overlays draw it.
std::array<uint8_t, 3> class_color(size_t id);

class ClassMap {
 public:
  /// Of a mask's ids, those from 1 to `classes` count.
  ClassMap(const tk::Tensor& mask, size_t classes);

  const common::Extent& extent() const { return extent_; }
  bool has(size_t id) const;
  bool has(size_t id, int64_t z) const { return in_slice_[z][id]; }
  bool overlap(size_t id, size_t other) const { return overlaps_[id][other]; }
  bool has_overlaps() const;
  /// A slice's pixels: 1 where any layer has the class, and else 0.
  std::vector<uint8_t> slice(size_t id, int64_t z) const;

 private:
  using Ids = std::bitset<256>;

  tk::Values<const uint8_t> ids_;
  common::Extent extent_;
  std::vector<Ids> in_slice_;
  std::vector<Ids> overlaps_;
};

}  // namespace volume_io
