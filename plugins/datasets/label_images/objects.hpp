// What a label image holds.
#pragma once

#include <map>
#include <vector>

#include "common/files/files.hpp"
#include "toolkit/sdk/object_masks.hpp"

namespace label_images {

namespace fs = common::fs;

struct LabelImage {
  /// 0 and black are the background. Throws for a JPEG file, and for values that are not whole.
  explicit LabelImage(const fs::path& file);

  /// One for each value; but if the only one is white, one for each connected part.
  std::vector<tk::ObjectMask> objects() const;

  tk::Size size;
  /// A grey pixel's value is its level, and a coloured one's is above those.
  std::map<int64_t, tk::ObjectMask> by_value;
  bool is_binary = false;
};

/// Whether the values of a few of these files plainly number objects, and not classes.
bool values_are_objects(const std::vector<fs::path>& files);

}  // namespace label_images
