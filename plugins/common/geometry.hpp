// What every transform that moves pixels in two dimensions has to do besides.
#pragma once

#include <vector>

#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

struct Size {
  int64_t height = 0;
  int64_t width = 0;
};

/// x' = scale_x * x + shift_x, and likewise y.
struct AxisMap {
  double scale_x = 1;
  double scale_y = 1;
  double shift_x = 0;
  double shift_y = 0;
};

/// Whether the field has a value for each pixel: an image, a mask or a heatmap.
bool is_dense(const tk::Field& field);

/// Of the sample's first image.
Size image_size(const tk::Record& sample);

/// A list of one size, or of height and width, called `what` in errors.
Size parse_size(const tk::Node& list, const char* what);

/// Moves the sample's boxes and keypoints, and updates its "to_source".
void move_geometry(tk::Record& sample, const AxisMap& map);

/// Keeps those rows of every field that has one for each object.
void keep_objects(tk::Record& sample, const std::vector<int64_t>& rows);

}  // namespace common
