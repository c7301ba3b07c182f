#include "anchors.hpp"

#include <cmath>
#include <numbers>

#include "toolkit/sdk/ops.hpp"

namespace ssd {
namespace {

using tk::Box;

constexpr double kCenterVariance = 0.1;
constexpr double kSizeVariance = 0.2;
/// Above any overlap: marks an anchor that is a box's own.
constexpr double kForced = 2;

/// Widths and heights.
std::vector<std::pair<double, double>> cell_shapes(const Grid& grid, double next_scale,
                                                   double unit) {
  constexpr double kRoot2 = std::numbers::sqrt2;
  const double side = grid.scale * unit;
  const std::pair wide{side * kRoot2, side / kRoot2};
  const std::pair tall{side / kRoot2, side * kRoot2};
  if (grid.shapes == Shapes::kSmall)
    return {{grid.small_scale * unit, grid.small_scale * unit}, wide, tall};
  if (grid.shapes == Shapes::kOctaves) {
    return {{side, side},    {side * kRoot2, side * kRoot2}, wide, {2 * side, side}, tall,
            {side, 2 * side}};
  }
  std::vector<std::pair<double, double>> shapes{{side, side}};
  for (int ratio = 2; std::ssize(shapes) + 1 < grid.anchors; ++ratio) {
    const double root = std::sqrt(ratio);
    shapes.emplace_back(side * root, side / root);
    shapes.emplace_back(side / root, side * root);
  }
  const double between = std::sqrt(side * (next_scale * unit));
  shapes.emplace_back(between, between);
  return shapes;
}

double center(int64_t cell, int64_t cells, int64_t pixels, double step) {
  if (step == 0) step = static_cast<double>(pixels) / static_cast<double>(cells);
  return (static_cast<double>(cell) + 0.5) * step;
}

/// Some consecutive anchors, summarised so that most can be passed over unseen.
struct Run {
  size_t begin;
  size_t end;
  Box hull;
  double least_area;
  double most_area;

  /// No anchor of the run overlaps the box by more.
  double bound(const Box& box) const {
    const double shared = std::min(intersection(hull, box).area(), most_area);
    return shared / (std::max(least_area, shared) + box.area() - shared);
  }
};

std::vector<Run> make_runs(const std::vector<Box>& anchors) {
  constexpr size_t kLength = 24;
  std::vector<Run> runs;
  for (size_t begin = 0; begin < anchors.size(); begin += kLength) {
    Run run{begin, std::min(begin + kLength, anchors.size()), anchors[begin], HUGE_VAL, 0};
    for (size_t i = begin; i < run.end; ++i) {
      const Box& anchor = anchors[i];
      run.hull = {std::min(run.hull.x0, anchor.x0), std::min(run.hull.y0, anchor.y0),
                  std::max(run.hull.x1, anchor.x1), std::max(run.hull.y1, anchor.y1)};
      run.least_area = std::min(run.least_area, anchor.area());
      run.most_area = std::max(run.most_area, anchor.area());
    }
    runs.push_back(run);
  }
  return runs;
}

}  // namespace

std::vector<Box> make_anchors(const std::vector<Grid>& grids, tk::Size input) {
  std::vector<Box> anchors;
  for (size_t level = 0; level < grids.size(); ++level) {
    const Grid& grid = grids[level];
    const auto unit =
        static_cast<double>(grid.unit != 0 ? grid.unit : std::min(input.height, input.width));
    const double next_scale = level + 1 < grids.size() ? grids[level + 1].scale : 1;
    const auto shapes = cell_shapes(grid, next_scale, unit);
    for (int64_t row = 0; row < grid.cells.height; ++row) {
      for (int64_t column = 0; column < grid.cells.width; ++column) {
        const double x = center(column, grid.cells.width, input.width, grid.step);
        const double y = center(row, grid.cells.height, input.height, grid.step);
        for (const auto& [width, height] : shapes)
          anchors.push_back(Box::centered(x, y, width, height));
      }
    }
  }
  return anchors;
}

std::vector<int64_t> match(const std::vector<Box>& anchors, const std::vector<Box>& boxes,
                           double threshold) {
  // Overlaps that differ only by rounding are ties, and go to the first anchor.
  constexpr double kTie = 1e-12;
  std::vector<int64_t> matches(anchors.size(), kBackground);
  std::vector<double> held(anchors.size(), threshold);
  const std::vector<Run> runs = make_runs(anchors);
  for (int64_t box = 0; box < std::ssize(boxes); ++box) {
    size_t best = anchors.size();
    double best_overlap = -1;
    const auto offer = [&](size_t anchor) {
      if (held[anchor] == kForced) return;
      const double overlap = iou(anchors[anchor], boxes[box]);
      if (overlap > held[anchor]) {
        held[anchor] = overlap;
        matches[anchor] = box;
      }
      if (overlap > best_overlap + kTie) {
        best_overlap = overlap;
        best = anchor;
      }
    };
    for (const Run& run : runs) {
      const double bound = run.bound(boxes[box]);
      if (bound < threshold - kTie && bound < best_overlap + kTie / 2) continue;
      for (size_t anchor = run.begin; anchor < run.end; ++anchor) offer(anchor);
    }
    if (best == anchors.size()) break;
    held[best] = kForced;
    matches[best] = box;
  }
  return matches;
}

Offsets encode(const Box& box, const Box& anchor) {
  const auto log_ratio = [](double size, double base) {
    return std::log(std::max(size / base, 1e-6));
  };
  return {(box.center_y() - anchor.center_y()) / (kCenterVariance * anchor.height()),
          (box.center_x() - anchor.center_x()) / (kCenterVariance * anchor.width()),
          log_ratio(box.height(), anchor.height()) / kSizeVariance,
          log_ratio(box.width(), anchor.width()) / kSizeVariance};
}

tk::Tensor anchor_table(const std::vector<Box>& anchors) {
  std::vector<double> table;
  for (const Box& anchor : anchors)
    table.insert(table.end(),
                 {anchor.center_x(), anchor.center_y(), anchor.width(), anchor.height()});
  return tk::Tensor::from(table, {std::ssize(anchors), 4}).to(TK_FLOAT32);
}

tk::Tensor decode(const tk::Tensor& offsets, const tk::Tensor& anchors, tk::Size input) {
  const std::vector<tk::Tensor> base = anchors.chunk(2, 1);
  const std::vector<tk::Tensor> change =
      chunk(index_select(offsets, 2, tk::Tensor::from<int64_t>({1, 0, 3, 2})), 2, 2);  // x before y
  const tk::Tensor middle = base[0] + change[0] * (base[1] * kCenterVariance);
  const tk::Tensor half = exp(change[1] * kSizeVariance) * (base[1] / 2);
  std::vector<tk::Tensor> corners = chunk(tk::cat({middle - half, middle + half}, 2), 4, 2);
  for (size_t i = 0; i < corners.size(); ++i)
    corners[i] = clamp(corners[i], 0, static_cast<double>(i % 2 == 0 ? input.width : input.height));
  return cat(corners, 2);
}

}  // namespace ssd
