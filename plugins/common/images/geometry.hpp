// What every transform that moves pixels in two dimensions has to do besides.
#pragma once

#include <array>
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

/// The first two rows of a matrix over (x, y, 1).
using Affine = std::array<double, 6>;

/// Whether the field has a value for each pixel: an image, a mask or a heatmap.
bool is_dense(const tk::Field& field);

/// Whether its values are class ids, which must not be blended.
bool holds_classes(const tk::Field& field);

/// Of the sample's first image.
Size image_size(const tk::Record& sample);

/// A list of one size, or of height and width, called `what` in errors.
Size parse_size(const tk::Node& list, const char* what);

/// Updates the sample's "to_source", given the map from its new coordinates to its former ones.
void extend_to_source(tk::Record& sample, const Affine& to_former);

/// Moves the sample's boxes and keypoints, and updates its "to_source".
void move_geometry(tk::Record& sample, const AxisMap& map);

/// Keeps those rows of every field that has one for each object.
void keep_objects(tk::Record& sample, const std::vector<int64_t>& rows);

/// Throws, with the nearest sizes that would do, unless those of the input are multiples of it.
void require_input_multiple(const tk::Node& description, int64_t stride);

}  // namespace common
