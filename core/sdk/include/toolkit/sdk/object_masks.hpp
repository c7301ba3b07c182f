// The masks of single objects, as runs of pixels. Their memory follows the objects' outlines, and
// not the image's size.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "toolkit/sdk/box.hpp"
#include "toolkit/sdk/tensor.hpp"

namespace tk {

/// The pixels x0 to x1 - 1 of the row y.
struct Run {
  int32_t y = 0;
  int32_t x0 = 0;
  int32_t x1 = 0;

  auto operator<=>(const Run&) const = default;
};

/// Like a box, it may reach beyond its image. Where a map moves it, a pixel belongs to it if the
/// pixel's centre does.
struct ObjectMask {
  std::vector<Run> runs;  ///< Sorted; none is empty, and none touches another.

  /// All that any of `runs` covers, in whatever order they come.
  static ObjectMask united(std::vector<Run> runs) {
    std::ranges::sort(runs);
    ObjectMask mask;
    for (const Run& run : runs) mask.add(run);
    return mask;
  }

  /// `run` must not begin before the last one.
  void add(const Run& run) {
    if (run.x1 <= run.x0) return;
    if (runs.empty() || runs.back().y != run.y || runs.back().x1 < run.x0) {
      runs.push_back(run);
    } else {
      runs.back().x1 = std::max(runs.back().x1, run.x1);
    }
  }

  bool empty() const { return runs.empty(); }
  bool operator==(const ObjectMask&) const = default;

  int64_t area() const {
    int64_t pixels = 0;
    for (const Run& run : runs) pixels += run.x1 - run.x0;
    return pixels;
  }

  Box bounds() const {
    if (empty()) return {};
    return {static_cast<double>(std::ranges::min(runs, {}, &Run::x0).x0),
            static_cast<double>(runs.front().y),
            static_cast<double>(std::ranges::max(runs, {}, &Run::x1).x1), runs.back().y + 1.0};
  }

  std::span<const Run> row(int64_t y) const {
    const auto found = std::ranges::equal_range(runs, y, {}, &Run::y);
    return {found.begin(), found.end()};
  }

  bool contains(int64_t x, int64_t y) const {
    const auto found = std::ranges::partition_point(
        runs, [&](const Run& run) { return run.y < y || (run.y == y && run.x1 <= x); });
    return found != runs.end() && found->y == y && found->x0 <= x;
  }

  ObjectMask clipped(const Box& box) const {
    ObjectMask inside;
    for (const Run& run : runs) {
      if (run.y < first_from(box.y0) || run.y >= first_from(box.y1)) continue;
      inside.add(
          {run.y, std::max(run.x0, first_from(box.x0)), std::min(run.x1, first_from(box.x1))});
    }
    return inside;
  }

  ObjectMask moved(const AxisMap& map) const {
    std::vector<Run> moved_runs;
    for (const Run& run : runs) {
      const auto [x0, x1] = between(run.x0, run.x1, map.scale_x, map.shift_x);
      const auto [y0, y1] = between(run.y, run.y + 1, map.scale_y, map.shift_y);
      for (int32_t y = y0; y < y1; ++y) moved_runs.push_back({y, x0, x1});
    }
    return united(std::move(moved_runs));
  }

  /// What lies in an image of `size`, given the map from its coordinates to the present ones.
  ObjectMask warped(const Affine& to_former, Size size) const {
    const auto& [a, b, c, d, e, f] = to_former;
    const Box former = bounds();
    const double determinant = a * e - b * d;
    Box reach{static_cast<double>(size.width), static_cast<double>(size.height), 0, 0};
    for (const double x : {former.x0 - c, former.x1 - c}) {
      for (const double y : {former.y0 - f, former.y1 - f}) {
        const double u = (e * x - b * y) / determinant;
        const double v = (a * y - d * x) / determinant;
        reach = {std::min(reach.x0, u), std::min(reach.y0, v), std::max(reach.x1, u),
                 std::max(reach.y1, v)};
      }
    }
    reach = intersection(reach,
                         {0, 0, static_cast<double>(size.width), static_cast<double>(size.height)});
    ObjectMask mask;
    for (int32_t y = first_from(reach.y0); y < first_from(reach.y1); ++y) {
      for (int32_t x = first_from(reach.x0); x < first_from(reach.x1); ++x) {
        if (contains(std::llround(std::floor(a * (x + 0.5) + b * (y + 0.5) + c)),
                     std::llround(std::floor(d * (x + 0.5) + e * (y + 0.5) + f))))
          mask.add({y, x, x + 1});
      }
    }
    return mask;
  }

 private:
  /// The first pixel whose centre is not before `edge`.
  static int32_t first_from(double edge) { return static_cast<int32_t>(std::ceil(edge - 0.5)); }

  static std::pair<int32_t, int32_t> between(int32_t from, int32_t to, double scale, double shift) {
    const int32_t one = first_from(scale * from + shift);
    const int32_t other = first_from(scale * to + shift);
    return {std::min(one, other), std::max(one, other)};
  }
};

/// The number of pixels that belong to both.
inline int64_t shared_area(const ObjectMask& one, const ObjectMask& other) {
  int64_t pixels = 0;
  auto a = one.runs.begin();
  auto b = other.runs.begin();
  while (a != one.runs.end() && b != other.runs.end()) {
    if (a->y == b->y) pixels += std::max(std::min(a->x1, b->x1) - std::max(a->x0, b->x0), 0);
    ++(a->y < b->y || (a->y == b->y && a->x1 < b->x1) ? a : b);
  }
  return pixels;
}

/// From a field of the role TK_ROLE_OBJECT_MASKS. There are at least `objects` of them.
inline std::vector<ObjectMask> to_object_masks(const Tensor& tensor, int64_t objects = 0) {
  if (tensor.rank() != 2 || tensor.size(1) != 4)
    throw Error(TK_FAILED, "objects' masks must have the shape [runs, 4]");
  std::vector<ObjectMask> masks(objects);
  const auto values = tensor.values<int32_t>();
  for (size_t i = 0; i < values.size(); i += 4) {
    if (values[i] < 0) throw Error(TK_FAILED, "a run of a mask has a negative object");
    if (values[i] >= std::ssize(masks)) masks.resize(values[i] + size_t{1});
    masks[values[i]].add({values[i + 1], values[i + 2], values[i + 3]});
  }
  return masks;
}

inline Tensor to_tensor(const std::vector<ObjectMask>& masks) {
  std::vector<int32_t> values;
  for (int32_t object = 0; object < std::ssize(masks); ++object) {
    for (const Run& run : masks[object].runs)
      values.insert(values.end(), {object, run.y, run.x0, run.x1});
  }
  return Tensor::from(values, {std::ssize(values) / 4, 4});
}

}  // namespace tk
