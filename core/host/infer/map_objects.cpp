#include "host/infer/map_objects.hpp"

#include <cmath>

#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>

namespace toolkit {
namespace {

/// Edges: left, top, right, bottom.
using Edges = std::array<double, 4>;

/// Cuts maps of logits into runs of a source's pixels.
class RunTracer {
 public:
  /// `to_source` leads from the maps' cells, of which the first spans 0 to 1.
  RunTracer(const at::Tensor& to_source, at::IntArrayRef size)
      : forth_(rows_of(to_source)),
        back_(rows_of(to_source.inverse())),
        height_(static_cast<double>(size[0])),
        width_(static_cast<double>(size[1])) {}

  /// `logits` are [rows, columns], and contiguous. Their first cell is at `left` and `top`.
  void trace(int32_t object, const at::Tensor& logits, int64_t left = 0, int64_t top = 0) {
    cells_ = logits.const_data_ptr<float>();
    rows_ = logits.size(0);
    columns_ = logits.size(1);
    left_ = static_cast<double>(left);
    top_ = static_cast<double>(top);
    const auto [x0, y0, x1, y1] = reach();
    for (auto y = static_cast<int32_t>(y0); y < y1; ++y) {
      const size_t first = runs_.size();
      const auto add = [&](int32_t from, int32_t to) {
        if (runs_.size() > first && runs_.back() == from) {
          runs_.back() = to;
        } else if (from < to) {
          runs_.insert(runs_.end(), {object, y, from, to});
        }
      };
      if (back_[3] == 0 && back_[0] > 0) {
        trace_along_cells(y, x0, x1, add);
        continue;
      }
      for (auto x = static_cast<int32_t>(x0); x < x1; ++x) {
        if (logit_at(column_of(x, y), row_of(x, y)) > 0) add(x, x + 1);
      }
    }
  }

  at::Tensor runs() const { return at::tensor(at::ArrayRef<int32_t>(runs_)).view({-1, 4}); }

 private:
  static std::array<double, 6> rows_of(const at::Tensor& matrix) {
    std::array<double, 6> rows{};
    std::copy_n(matrix.contiguous().const_data_ptr<double>(), rows.size(), rows.begin());
    return rows;
  }

  /// Where a pixel's centre lies, if the cells' centres are whole numbers.
  double column_of(double x, double y) const {
    return back_[0] * (x + 0.5) + back_[1] * (y + 0.5) + back_[2] - left_ - 0.5;
  }
  double row_of(double x, double y) const {
    return back_[3] * (x + 0.5) + back_[4] * (y + 0.5) + back_[5] - top_ - 0.5;
  }

  double logit_in_column(int64_t column, double row) const {
    row = std::clamp(row, 0.0, static_cast<double>(rows_ - 1));
    const auto above = static_cast<int64_t>(row);
    const float* const cell = cells_ + std::clamp<int64_t>(column, 0, columns_ - 1);
    const double upper = cell[above * columns_];
    const double lower = cell[std::min(above + 1, rows_ - 1) * columns_];
    return upper + (lower - upper) * (row - static_cast<double>(above));
  }

  double logit_at(double column, double row) const {
    const double before = std::floor(column);
    return std::lerp(logit_in_column(std::llround(before), row),
                     logit_in_column(std::llround(before) + 1, row), column - before);
  }

  /// Between two cells a row's logit is linear, so its zeros are found without visiting pixels.
  template <class Add>
  void trace_along_cells(int32_t y, double x0, double x1, const Add& add) const {
    const double row = row_of(0, y);
    const double origin = column_of(0, y);
    const auto pixel_from = [&](double column) {
      return static_cast<int32_t>(std::clamp(std::ceil((column - origin) / back_[0]), x0, x1));
    };
    auto column = static_cast<int64_t>(std::floor(column_of(x0, y)));
    double before = logit_in_column(column, row);
    double start = static_cast<double>(column);
    for (const double last = column_of(x1, y); static_cast<double>(column) <= last; ++column) {
      const double after = logit_in_column(column + 1, row);
      if ((before > 0) != (after > 0)) {
        const double share = before / (before - after);
        const double zero = static_cast<double>(column) + (std::isnan(share) ? 0.5 : share);
        if (before > 0) add(pixel_from(start), pixel_from(zero));
        start = zero;
      }
      before = after;
    }
    if (before > 0) add(pixel_from(start), static_cast<int32_t>(x1));
  }

  /// The source's pixels that positive cells can reach, without leaving the map.
  Edges reach() const {
    std::array<int64_t, 4> used{columns_, rows_, -1, -1};
    for (int64_t row = 0; row < rows_; ++row) {
      for (int64_t column = 0; column < columns_; ++column) {
        if (!(cells_[row * columns_ + column] > 0)) continue;
        used = {std::min(used[0], column), std::min(used[1], row), std::max(used[2], column), row};
      }
    }
    if (used[3] < 0) return {};
    Edges hull{width_, height_, 0, 0};
    for (const int64_t column :
         {std::max<int64_t>(used[0] - 1, 0), std::min(used[2] + 2, columns_)}) {
      for (const int64_t row : {std::max<int64_t>(used[1] - 1, 0), std::min(used[3] + 2, rows_)}) {
        const double u = left_ + static_cast<double>(column);
        const double v = top_ + static_cast<double>(row);
        const double x =
            std::clamp(std::round(forth_[0] * u + forth_[1] * v + forth_[2]), 0.0, width_);
        const double y =
            std::clamp(std::round(forth_[3] * u + forth_[4] * v + forth_[5]), 0.0, height_);
        hull = {std::min(hull[0], x), std::min(hull[1], y), std::max(hull[2], x),
                std::max(hull[3], y)};
      }
    }
    return hull;
  }

  std::array<double, 6> forth_, back_;
  double height_, width_;
  std::vector<int32_t> runs_;

  const float* cells_ = nullptr;
  int64_t rows_ = 0, columns_ = 0;
  double left_ = 0, top_ = 0;
};

/// One object's runs, [runs, 4], as logits of 1 and -1 around it.
void trace_runs(RunTracer& tracer, const at::Tensor& runs, at::IntArrayRef size) {
  const auto edge = [&](const at::Tensor& value, int64_t margin, int64_t axis) {
    return std::clamp<int64_t>(value.item<int64_t>() + margin, 0, size[axis]);
  };
  const int64_t left = edge(runs.select(1, 2).min(), -1, 1);
  const int64_t top = edge(runs.select(1, 1).min(), -1, 0);
  const int64_t width = edge(runs.select(1, 3).max(), 1, 1) - left;
  const int64_t height = edge(runs.select(1, 1).max(), 2, 0) - top;
  if (width <= 0 || height <= 0) return;
  const at::Tensor logits = at::full({height, width}, -1, at::kFloat);
  auto cells = logits.accessor<float, 2>();
  const auto run = runs.accessor<int32_t, 2>();
  for (int64_t i = 0; i < run.size(0); ++i) {
    const int64_t row = run[i][1] - top;
    if (row < 0 || row >= height) continue;
    for (int64_t x = std::max<int64_t>(run[i][2] - left, 0); x < std::min(run[i][3] - left, width);
         ++x)
      cells[row][x] = 1;
  }
  tracer.trace(run[0][0], logits, left, top);
}

}  // namespace

at::Tensor map_object_masks(const at::Tensor& masks, const at::Tensor& to_source,
                            at::IntArrayRef from, at::IntArrayRef to) {
  if (masks.is_floating_point()) {
    const auto cell = [&](int64_t axis) {
      return static_cast<double>(from[axis]) /
             static_cast<double>(std::max<int64_t>(masks.size(axis + 1), 1));
    };
    RunTracer tracer(to_source.mul(at::tensor({cell(1), cell(0), 1.0}, at::kDouble)), to);
    for (int32_t object = 0; object < masks.size(0); ++object)
      tracer.trace(object, masks[object].contiguous());
    return tracer.runs();
  }
  RunTracer tracer(to_source, to);
  const auto run = masks.accessor<int32_t, 2>();
  for (int64_t first = 0, last = 0; first < run.size(0); first = last) {
    while (last < run.size(0) && run[last][0] == run[first][0]) ++last;
    trace_runs(tracer, masks.slice(0, first, last), from);
  }
  return tracer.runs();
}

}  // namespace toolkit
