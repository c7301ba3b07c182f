// Grids of voxels, and the maps between them. A picture is a volume of one plane.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// Both are in the order x, y, z: the reverse of a tensor's.
using Point = std::array<double, 3>;
using Extent = std::array<int64_t, 3>;

/// Of a tensor of [channels, y, x] or [channels, z, y, x].
Extent extent_of(const tk::Tensor& dense);
/// The shape of `like`, with another extent.
tk::Shape shape_with(const tk::Tensor& like, const Extent& extent);
inline int64_t voxel_count(const Extent& extent) { return extent[0] * extent[1] * extent[2]; }
inline Point to_point(const Extent& extent) {
  return {static_cast<double>(extent[0]), static_cast<double>(extent[1]),
          static_cast<double>(extent[2])};
}

inline int64_t round_up(int64_t size, int64_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

/// The description's keys of these names, or what their absence means.
inline int64_t axes_of(const tk::Node& description) {
  return description["axes"] ? description["axes"].as<int64_t>() : 2;
}
inline Extent size_multiple(const tk::Node& description) {
  const tk::Node given = description["size_multiple"];
  Extent multiple{};
  for (size_t i = 0; i < 3; ++i)
    multiple[i] = (given.size() > 0 ? given.at(given.size() - 1 - i) : given).as_or<int64_t>(1);
  return multiple;
}

/// An affine map of points; by default the identity.
struct Matrix {
  std::array<std::array<double, 4>, 3> rows{{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};

  static Matrix translation(const Point& shift);
  static Matrix scaling(const Point& factors);
  /// Both take a tensor of [axes + 1, axes + 1].
  static Matrix from(const tk::Tensor& tensor);
  tk::Tensor tensor(int64_t axes = 3) const;

  Point operator()(const Point& point) const {
    Point moved{};
    for (size_t i = 0; i < 3; ++i)
      moved[i] = rows[i][0] * point[0] + rows[i][1] * point[1] + rows[i][2] * point[2] + rows[i][3];
    return moved;
  }
  /// `first`, and then this.
  Matrix operator*(const Matrix& first) const;
  double determinant() const;
  Matrix inverse() const;
  /// How long a step along each axis becomes.
  Point spacing() const;
};

/// The record's "to_world", if it has one.
std::optional<Matrix> world_of(const tk::Record& record);

/// A change of axes without resampling: axis i is the former `from[i]`, perhaps reversed.
struct AxisOrder {
  std::array<size_t, 3> from{0, 1, 2};
  std::array<bool, 3> reversed{};

  /// The order that brings a grid's axes nearest to those of the space that `map` leads to.
  static AxisOrder nearest(const Matrix& map);

  tk::Tensor apply(const tk::Tensor& dense) const;
  Matrix to_former(const Extent& former) const;
};

/// The spacing along the grid's axes that lie nearest to the world's x, y and z.
Point world_spacing(const Matrix& to_world);

/// "3 x 4 x 5", in a tensor's order.
std::string describe(const Point& values, int64_t axes = 3);

/// The "image" of `file`, which was read from a file, on the grid of `reference`'s. Its axes are
/// reordered if that is all they need, and cropped segments are padded. Either record may lie at
/// its "to_scanner" instead. Throws if any voxel is further off than a tenth of one.
tk::Tensor on_grid_of(const tk::Record& reference, const tk::Record& file);

}  // namespace common
