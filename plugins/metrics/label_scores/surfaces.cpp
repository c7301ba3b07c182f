#include "surfaces.hpp"

#include <cmath>
#include <limits>

namespace label_scores {
namespace {

using common::Extent;

constexpr float kFar = std::numeric_limits<float>::infinity();

Extent strides_of(const Extent& box) { return {1, box[0], box[0] * box[1]}; }

std::vector<int64_t> surface_of(const Region& region, const Extent& box, int64_t axes) {
  const Extent strides = strides_of(box);
  std::vector<int64_t> surface;
  for (int64_t i = 0; i < std::ssize(region); ++i) {
    for (int64_t axis = 0; region[i] != 0 && axis < axes; ++axis) {
      const int64_t step = strides[axis];
      const int64_t at = i / step % box[axis];
      if (at > 0 && at + 1 < box[axis] && region[i - step] != 0 && region[i + step] != 0) continue;
      surface.push_back(i);
      break;
    }
  }
  return surface;
}

/// One axis of an exact distance transform: the lower envelope of a parabola at each voxel
/// (Felzenszwalb and Huttenlocher).
class Envelope {
 public:
  void apply(float* squares, int64_t count, int64_t stride, double spacing) {
    parabolas_.clear();
    for (int64_t i = 0; i < count; ++i) {
      if (squares[i * stride] != kFar) add(static_cast<double>(i) * spacing, squares[i * stride]);
    }
    size_t lowest = 0;
    for (int64_t i = 0; i < count && !parabolas_.empty(); ++i) {
      const double x = static_cast<double>(i) * spacing;
      while (lowest + 1 < parabolas_.size() && parabolas_[lowest + 1].from < x) ++lowest;
      const Parabola& best = parabolas_[lowest];
      squares[i * stride] = static_cast<float>((x - best.x) * (x - best.x) + best.height);
    }
  }

 private:
  struct Parabola {
    double x;
    double height;
    double from;  ///< Where it becomes the lowest.
  };

  void add(double x, double height) {
    double from = -std::numeric_limits<double>::infinity();
    while (!parabolas_.empty()) {
      const Parabola& last = parabolas_.back();
      from = (height + x * x - last.height - last.x * last.x) / (2 * (x - last.x));
      if (from > last.from) break;
      parabolas_.pop_back();
    }
    parabolas_.push_back({x, height, from});
  }

  std::vector<Parabola> parabolas_;
};

/// From each voxel of `from` to the nearest of `to`, in rising order.
std::vector<double> distances(const std::vector<int64_t>& from, const std::vector<int64_t>& to,
                              const Extent& box, const common::Point& spacing) {
  std::vector<float> squares(common::voxel_count(box), kFar);
  for (const int64_t voxel : to) squares[voxel] = 0;
  Envelope envelope;
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t stride = strides_of(box)[axis];
    for (int64_t line = 0; line < std::ssize(squares) / box[axis]; ++line) {
      envelope.apply(&squares[line / stride * stride * box[axis] + line % stride], box[axis],
                     stride, spacing[axis]);
    }
  }
  std::vector<double> found;
  found.reserve(from.size());
  for (const int64_t voxel : from) found.push_back(std::sqrt(static_cast<double>(squares[voxel])));
  std::ranges::sort(found);
  return found;
}

double percentile_95(const std::vector<double>& sorted) {
  const double position = 0.95 * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

}  // namespace

SurfaceScores compare_surfaces(const Region& a, const Region& b, const Extent& box, int64_t axes,
                               const common::Point& spacing, double tolerance) {
  const std::vector<int64_t> first = surface_of(a, box, axes);
  const std::vector<int64_t> second = surface_of(b, box, axes);
  const std::vector<double> there = distances(first, second, box, spacing);
  const std::vector<double> back = distances(second, first, box, spacing);
  // A header's 1 mm may be 1.0000001.
  const auto matches = [&](const std::vector<double>& sorted) {
    return static_cast<double>(std::ranges::upper_bound(sorted, tolerance * (1 + 1e-6)) -
                               sorted.begin());
  };
  return {std::max(percentile_95(there), percentile_95(back)),
          (matches(there) + matches(back)) / static_cast<double>(there.size() + back.size())};
}

}  // namespace label_scores
