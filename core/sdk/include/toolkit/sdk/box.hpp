// Boxes, sizes and maps of the plane.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace tk {

/// Corners in pixels. Pixel i spans [i, i + 1), so a box's width has no "+ 1".
struct Box {
  double x0 = 0;
  double y0 = 0;
  double x1 = 0;
  double y1 = 0;

  static Box centered(double x, double y, double width, double height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }

  double width() const { return x1 - x0; }
  double height() const { return y1 - y0; }
  double center_x() const { return (x0 + x1) / 2; }
  double center_y() const { return (y0 + y1) / 2; }
  bool empty() const { return !(width() > 0 && height() > 0); }
  double area() const { return empty() ? 0 : width() * height(); }

  bool operator==(const Box&) const = default;
};

inline Box intersection(const Box& a, const Box& b) {
  return {std::max(a.x0, b.x0), std::max(a.y0, b.y0), std::min(a.x1, b.x1), std::min(a.y1, b.y1)};
}

inline double iou(const Box& a, const Box& b) {
  const double shared = intersection(a, b).area();
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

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

}  // namespace tk
