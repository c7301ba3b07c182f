#include "common/instances/outline.hpp"

#include <bitset>
#include <optional>
#include <ranges>

#include "common/instances/run_lengths.hpp"

namespace common {
namespace {

/// COCO draws a polygon's edges on a grid that is this much finer than the pixels, and notes where
/// they pass from the middle step of a column to the next.
constexpr int64_t kFineSteps = 5;
constexpr int64_t kMiddleStep = 2;

struct FinePoint {
  int64_t x, y;
};

/// Halves round up, but what is negative goes towards 0.
int64_t to_step(double value) {
  return static_cast<int64_t>(std::trunc(std::clamp(value + 0.5, -1e9, 1e9)));
}

/// The step across an edge at `along` steps from its start, along its longer axis.
int64_t step_across(int64_t start, double slope, int64_t along) {
  return to_step(static_cast<double>(start) + slope * static_cast<double>(along));
}

/// The lesser y of the edge's two steps on either side of the border after `x`.
int64_t height_at(FinePoint a, FinePoint b, int64_t x) {
  const bool is_steep = std::abs(b.y - a.y) > std::abs(b.x - a.x);
  if (is_steep ? a.y > b.y : a.x > b.x) std::swap(a, b);
  const auto across = static_cast<double>(b.x - a.x);
  const auto down = static_cast<double>(b.y - a.y);
  if (!is_steep) {
    return std::min(step_across(a.y, down / across, x - a.x),
                    step_across(a.y, down / across, x + 1 - a.x));
  }
  const auto steps = std::views::iota(int64_t{1}, b.y - a.y + 1);
  const auto past = std::ranges::partition_point(steps, [&](int64_t along) {
    return (step_across(a.x, across / down, along) > x) == (a.x > x);
  });
  return a.y + static_cast<int64_t>(past - steps.begin());
}

/// By the even-odd rule.
void add_columns(const Polygon& polygon, tk::Size image, std::vector<tk::Run>& runs) {
  const auto corner = [&](size_t i) {
    return FinePoint{to_step(kFineSteps * polygon[i % polygon.size()]),
                     to_step(kFineSteps * polygon[(i + 1) % polygon.size()])};
  };
  const auto first_from = [](int64_t step) {
    return (std::max<int64_t>(step - kMiddleStep, 0) + kFineSteps - 1) / kFineSteps;
  };
  std::vector<std::pair<int32_t, int32_t>> crossings;
  for (size_t i = 0; i < polygon.size(); i += 2) {
    const FinePoint a = corner(i);
    const FinePoint b = corner(i + 2);
    const int64_t end = std::min(first_from(std::max(a.x, b.x)), image.width);
    for (int64_t column = first_from(std::min(a.x, b.x)); column < end; ++column) {
      const int64_t row = first_from(height_at(a, b, column * kFineSteps + kMiddleStep));
      crossings.emplace_back(column, std::min(row, image.height));
    }
  }
  std::ranges::sort(crossings);
  for (size_t i = 0; i + 1 < crossings.size(); i += 2)
    runs.push_back({crossings[i].first, crossings[i].second, crossings[i + 1].second});
}

tk::Box hull_of(const tk::Box& a, const tk::Box& b) {
  return {std::min(a.x0, b.x0), std::min(a.y0, b.y0), std::max(a.x1, b.x1), std::max(a.y1, b.y1)};
}

}  // namespace

void Outline::add(Polygon polygon) {
  if (polygon.size() % 2 != 0)
    throw tk::BadInput("its outline has ", polygon.size(),
                       " numbers, and needs x and y for each point");
  if (polygon.size() >= 6) polygons.push_back(std::move(polygon));
}

bool Outline::is_box() const {
  if (!counts.empty() || polygons.size() != 1 || polygons[0].size() < 8) return false;
  const Polygon& corners = polygons[0];
  const tk::Box box = bounds();
  std::bitset<4> visited;
  for (size_t i = 0; i < corners.size(); i += 2) {
    const double across = (corners[i] - box.x0) / box.width();
    const double down = (corners[i + 1] - box.y0) / box.height();
    if (!(std::min(across, 1 - across) < 1e-3 && std::min(down, 1 - down) < 1e-3)) return false;
    visited.set(std::lround(across) + 2 * std::lround(down));
  }
  return visited.all();
}

tk::Box Outline::bounds() const {
  std::optional<tk::Box> hull;
  if (!counts.empty()) {
    const tk::Box turned = decode_columns(counts, size).bounds();
    hull = {turned.y0, turned.x0, turned.y1, turned.x1};
  }
  for (const Polygon& polygon : polygons) {
    for (size_t i = 0; i < polygon.size(); i += 2) {
      const tk::Box point{polygon[i], polygon[i + 1], polygon[i], polygon[i + 1]};
      hull = hull_of(hull.value_or(point), point);
    }
  }
  return hull.value_or(tk::Box());
}

tk::ObjectMask Outline::mask(tk::Size image) const { return transposed(columns(image)); }

tk::ObjectMask Outline::columns(tk::Size image) const {
  tk::ObjectMask stored;
  if (!counts.empty()) {
    if (size.height != image.height || size.width != image.width) {
      throw tk::BadInput("its mask is ", size.width, "x", size.height, ", but its image is ",
                         image.width, "x", image.height, "; a mask's 'size' is height, then width");
    }
    stored = decode_columns(counts, size);
  }
  if (polygons.empty()) return stored;
  for (const Polygon& polygon : polygons) add_columns(polygon, image, stored.runs);
  return tk::ObjectMask::united(std::move(stored.runs));
}

}  // namespace common
