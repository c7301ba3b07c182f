#include "common/dicom/rasterize.hpp"

#include <cmath>
#include <map>
#include <set>

#include "common/volumes/vectors.hpp"

namespace common::dicom {
namespace {

/// In voxels. Positions are rounded as text, by some programs to a tenth of a millimetre.
constexpr double kMostOffset = 0.25;
/// Contours that were traced from a mask often run through the centres of its outermost voxels.
constexpr double kOnContour = 2e-3;

/// The whole numbers from `low` to `high` that are below `size`, as the first and the one past
/// them.
std::pair<int64_t, int64_t> indices_within(double low, double high, int64_t size) {
  const auto within = [&](double index) {
    return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(size)));
  };
  return {within(std::ceil(low)), within(std::floor(high) + 1)};
}

/// Works in voxel indices, in which centres are whole numbers.
class Rasterizer {
 public:
  Rasterizer(const Structure& structure, const Grid& grid, const fs::path& file)
      : extent_(grid.extent),
        strides_{1, extent_[0], extent_[0] * extent_[1]},
        to_indices_(Matrix::translation({-0.5, -0.5, -0.5}) * grid.to_world.inverse()),
        subject_(tk::concat(file.string(), ": '", structure.name, "'")) {}

  void add_contours(const std::vector<Contour>& in_world) {
    std::vector<Contour> contours = in_world;
    Point thickness{};
    for (Contour& contour : contours) {
      for (Point& point : contour) {
        point = to_indices_(point);
        for (size_t i = 0; i < 3; ++i)
          thickness[i] = std::max(thickness[i], std::abs(point[i] - contour[0][i]));
      }
    }
    size_t normal = 2;
    if (thickness[2] > kMostOffset)
      normal = std::ranges::min_element(thickness) - thickness.begin();
    if (thickness[normal] > kMostOffset)
      refuse("is drawn on planes at an angle to the scan's slices");

    std::map<int64_t, std::vector<const Contour*>> by_slice;
    for (const Contour& contour : contours) {
      if (const auto slice = slice_at(contour[0][normal], normal))
        by_slice[*slice].push_back(&contour);
    }
    for (const auto& [slice, own] : by_slice) fill(own, normal, slice);
  }

  void add_frame(const SegmentFrame& frame) {
    const Matrix to_grid = to_indices_ * frame.centers;
    const AxisOrder order = AxisOrder::nearest(to_grid);
    const auto axis_of = [&](size_t own) {
      return static_cast<size_t>(std::ranges::find(order.from, own) - order.from.begin());
    };
    const size_t along = axis_of(0);
    const size_t across = axis_of(1);
    const size_t normal = axis_of(2);
    const Point origin = column_of(to_grid, 3);
    const auto voxel_of = [&](int32_t x, int32_t y) {
      const Point exact = to_grid({static_cast<double>(x), static_cast<double>(y), 0});
      Point voxel{};
      voxel[along] = std::round(origin[along]) + (order.reversed[along] ? -x : x);
      voxel[across] = std::round(origin[across]) + (order.reversed[across] ? -y : y);
      voxel[normal] = origin[normal];
      for (size_t i = 0; i < 3; ++i) {
        if (!(std::abs(exact[i] - voxel[i]) <= kMostOffset))
          refuse("has pixels of another size, direction or place than the scan's voxels");
      }
      return voxel;
    };
    const std::optional<int64_t> slice = slice_at(origin[normal], normal);
    if (!slice) return;
    for (const auto& [y, first, last] : frame.runs) {
      const Point start = voxel_of(first, y);
      const Point end = voxel_of(last, y);
      note_reach(start);
      note_reach(end);
      const auto [row, past] = indices_within(start[across], start[across], extent_[across]);
      if (row < past) {
        add_run(*slice * strides_[normal] + row * strides_[across], along,
                std::min(start[along], end[along]), std::max(start[along], end[along]));
      }
    }
  }

  Raster finish() {
    const auto has_neighbour = [&](int64_t slice) { return slices_.contains(slice + 1); };
    raster_.skips_slices = slices_.size() > 2 && std::ranges::none_of(slices_, has_neighbour);
    return std::move(raster_);
  }

 private:
  [[noreturn]] void refuse(const char* fault) const {
    throw tk::BadInput(subject_, " ", fault,
                       "; export it on the series that it is to be used with");
  }

  std::optional<int64_t> slice_at(double index, size_t axis) {
    if (!(index > -0.5 && index < static_cast<double>(extent_[axis]) - 0.5)) {
      raster_.is_cut_off = true;
      return std::nullopt;
    }
    if (std::abs(index - std::round(index)) > kMostOffset) refuse("lies between the scan's slices");
    return *slices_.insert(std::llround(index)).first;
  }

  /// The outline of a body may run just outside the outermost voxels.
  void note_reach(const Point& point) {
    for (size_t i = 0; i < 3; ++i) {
      if (point[i] < -1 + kMostOffset || point[i] > static_cast<double>(extent_[i]) - kMostOffset)
        raster_.is_cut_off = true;
    }
  }

  void add_run(int64_t row, size_t axis, double low, double high) {
    const auto [first, end] = indices_within(low, high, extent_[axis]);
    if (first >= end) return;
    raster_.runs.push_back({row + first * strides_[axis], strides_[axis], end - first});
    raster_.voxels += end - first;
  }

  void fill(const std::vector<const Contour*>& contours, size_t normal, int64_t slice) {
    const size_t x = normal == 0 ? 1 : 0;
    const size_t y = normal == 2 ? 1 : 2;
    const auto start_of = [&](int64_t row) { return slice * strides_[normal] + row * strides_[y]; };
    std::vector<std::vector<double>> crossings(extent_[y]);
    const auto add_edge = [&](const Point& a, const Point& b) {
      const auto [low, high] = std::minmax(a[y], b[y]);
      const auto x_at = [&](double level, double if_flat) {
        if (a[y] == b[y]) return if_flat;
        return std::lerp(a[x], b[x], std::clamp((level - a[y]) / (b[y] - a[y]), 0.0, 1.0));
      };
      const auto [first, end] = indices_within(low - kOnContour, high + kOnContour, extent_[y]);
      for (int64_t row = first; row < end; ++row) {
        const auto level = static_cast<double>(row);
        if (low <= level && level < high) crossings[row].push_back(x_at(level, 0));
        const auto [left, right] =
            std::minmax({x_at(level - kOnContour, a[x]), x_at(level + kOnContour, b[x])});
        add_run(start_of(row), x, left - kOnContour, right + kOnContour);
      }
    };
    for (const Contour* contour : contours) {
      for (size_t i = 0; i < contour->size(); ++i) {
        note_reach((*contour)[i]);
        add_edge((*contour)[i], (*contour)[(i + 1) % contour->size()]);
      }
    }
    for (int64_t row = 0; row < extent_[y]; ++row) {
      std::ranges::sort(crossings[row]);
      for (size_t i = 0; i + 1 < crossings[row].size(); i += 2)
        add_run(start_of(row), x, crossings[row][i], crossings[row][i + 1]);
    }
  }

  Extent extent_;
  Extent strides_;
  Matrix to_indices_;
  std::string subject_;
  std::set<int64_t> slices_;
  Raster raster_;
};

}  // namespace

Raster rasterize(const Structure& structure, const Grid& grid, const fs::path& file) {
  Rasterizer rasterizer(structure, grid, file);
  rasterizer.add_contours(structure.contours);
  for (const SegmentFrame& frame : structure.frames) rasterizer.add_frame(frame);
  return rasterizer.finish();
}

}  // namespace common::dicom
