#include "common/volumes/grid.hpp"

#include <cmath>

#include "toolkit/sdk/ops.hpp"

namespace common {
namespace {

constexpr double kGridTolerance = 0.1;

/// The furthest that two maps put a corner of the extent apart, along any axis.
double largest_gap(const Matrix& a, const Matrix& b, const Extent& extent) {
  double largest = 0;
  for (size_t corner = 0; corner < 8; ++corner) {
    Point point{};
    for (size_t i = 0; i < 3; ++i)
      point[i] = (corner >> i & 1) != 0 ? static_cast<double>(extent[i]) - 0.5 : 0.5;
    for (size_t i = 0; i < 3; ++i) largest = std::max(largest, std::abs(a(point)[i] - b(point)[i]));
  }
  return largest;
}

std::string describe_grid(const tk::Record& record) {
  const tk::Tensor image = record["image"];
  std::string sizes = describe(to_point(extent_of(image)), image.rank() - 1) + " voxels";
  const std::optional<Matrix> world = world_of(record);
  if (!world) return sizes;
  const Point origin = (*world)({0.5, 0.5, 0.5});
  return tk::concat(sizes, " of ", describe(world->spacing()), " mm from (", origin[0], ", ",
                    origin[1], ", ", origin[2], ")");
}

/// Where a file says that it lies, the preferred place first.
std::vector<Matrix> placements_of(const tk::Record& record) {
  std::vector<Matrix> placements;
  for (const char* name : {"to_world", "to_scanner"}) {
    if (record.has(name)) placements.push_back(Matrix::from(record[name]));
  }
  return placements;
}

struct Fit {
  tk::Tensor values;
  double gap = 0;  ///< In voxels.
};

/// Reorders the axes, and pads what was cropped from a grid of that extent with zeros.
Fit fit_to(const Extent& extent, const tk::Tensor& stored, const Matrix& to_grid,
           bool may_be_cropped) {
  const AxisOrder order = AxisOrder::nearest(to_grid);
  const Matrix moved = to_grid * order.to_former(extent_of(stored));
  const tk::Tensor values = order.apply(stored);
  Point corner{};
  tk::Shape amounts;
  for (size_t i = 0; i < 3; ++i) {
    corner[i] = std::round(moved({0.5, 0.5, 0.5})[i] - 0.5);
    const int64_t room = extent[i] - extent_of(values)[i];
    if (!may_be_cropped || !(corner[i] >= 0 && corner[i] <= static_cast<double>(room)))
      return {values, largest_gap(moved, {}, extent)};
    amounts.insert(amounts.end(), {std::llround(corner[i]), room - std::llround(corner[i])});
  }
  return {pad(values, amounts), largest_gap(moved, Matrix::translation(corner), extent)};
}

}  // namespace

Extent extent_of(const tk::Tensor& dense) {
  if (dense.rank() != 3 && dense.rank() != 4)
    throw tk::BadInput("it works on images of two or three axes, not of ", dense.rank() - 1);
  return {dense.size(-1), dense.size(-2), dense.rank() == 4 ? dense.size(1) : 1};
}

tk::Shape shape_with(const tk::Tensor& like, const Extent& extent) {
  if (like.rank() == 3) return {like.size(0), extent[1], extent[0]};
  return {like.size(0), extent[2], extent[1], extent[0]};
}

Matrix Matrix::translation(const Point& shift) {
  Matrix matrix;
  for (size_t i = 0; i < 3; ++i) matrix.rows[i][3] = shift[i];
  return matrix;
}

Matrix Matrix::scaling(const Point& factors) {
  Matrix matrix;
  for (size_t i = 0; i < 3; ++i) matrix.rows[i][i] = factors[i];
  return matrix;
}

Matrix Matrix::from(const tk::Tensor& tensor) {
  const auto values = tensor.values<double>();
  if (values.size() != 9 && values.size() != 16)
    throw tk::BadInput("to_source and to_world must have the shape [3, 3] or [4, 4]");
  const size_t axes = values.size() == 9 ? 2 : 3;
  Matrix matrix;
  for (size_t i = 0; i < axes; ++i) {
    for (size_t j = 0; j <= axes; ++j)
      matrix.rows[i][j < axes ? j : 3] = values[i * (axes + 1) + j];
  }
  return matrix;
}

tk::Tensor Matrix::tensor(int64_t axes) const {
  const auto values = tk::Tensor::create<double>({axes + 1, axes + 1});
  for (int64_t i = 0; i < axes; ++i) {
    for (int64_t j = 0; j <= axes; ++j) values[i * (axes + 1) + j] = rows[i][j < axes ? j : 3];
  }
  values.back() = 1;
  return values.tensor();
}

Matrix Matrix::operator*(const Matrix& first) const {
  Matrix product;
  for (size_t i = 0; i < 3; ++i) {
    product.rows[i] = {0, 0, 0, rows[i][3]};
    for (size_t j = 0; j < 4; ++j) {
      for (size_t k = 0; k < 3; ++k) product.rows[i][j] += rows[i][k] * first.rows[k][j];
    }
  }
  return product;
}

double Matrix::determinant() const {
  double sum = 0;
  for (size_t j = 0; j < 3; ++j) {
    sum += rows[0][j] * (rows[1][(j + 1) % 3] * rows[2][(j + 2) % 3] -
                         rows[1][(j + 2) % 3] * rows[2][(j + 1) % 3]);
  }
  return sum;
}

Matrix Matrix::inverse() const {
  const auto at = [&](size_t i, size_t j) { return rows[i % 3][j % 3]; };
  Matrix linear;
  for (size_t i = 0; i < 3; ++i) {
    for (size_t j = 0; j < 3; ++j) {
      linear.rows[j][i] =
          (at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1)) /
          determinant();
    }
  }
  return linear * translation({-rows[0][3], -rows[1][3], -rows[2][3]});
}

Point Matrix::spacing() const {
  Point lengths{};
  for (size_t j = 0; j < 3; ++j) lengths[j] = std::hypot(rows[0][j], rows[1][j], rows[2][j]);
  return lengths;
}

std::optional<Matrix> world_of(const tk::Record& record) {
  if (!record.has("to_world")) return std::nullopt;
  return Matrix::from(record["to_world"]);
}

AxisOrder AxisOrder::nearest(const Matrix& map) {
  const Point lengths = map.spacing();
  AxisOrder best;
  double best_agreement = -1;
  std::array<size_t, 3> from{0, 1, 2};
  do {
    double agreement = 0;
    for (size_t i = 0; i < 3; ++i) agreement += std::abs(map.rows[i][from[i]]) / lengths[from[i]];
    if (agreement > best_agreement) best.from = from;
    best_agreement = std::max(best_agreement, agreement);
  } while (std::ranges::next_permutation(from).found);
  for (size_t i = 0; i < 3; ++i) best.reversed[i] = map.rows[i][best.from[i]] < 0;
  return best;
}

tk::Tensor AxisOrder::apply(const tk::Tensor& dense) const {
  const int64_t axes = dense.rank() - 1;
  tk::Shape order(dense.rank(), 0);
  tk::Shape flips;
  for (int64_t i = 0; i < axes; ++i) {
    order[axes - i] = axes - static_cast<int64_t>(from[i]);
    if (reversed[i]) flips.push_back(axes - i);
  }
  tk::Tensor moved = permute(dense, order);
  if (!flips.empty()) moved = flip(moved, flips);
  // Laid out anew here, so that it is not copied each time that its values are read.
  return reshape(reshape(moved, {-1}), moved.shape());
}

Matrix AxisOrder::to_former(const Extent& former) const {
  Matrix matrix{{}};
  for (size_t i = 0; i < 3; ++i) {
    matrix.rows[from[i]][i] = reversed[i] ? -1 : 1;
    matrix.rows[from[i]][3] = reversed[i] ? static_cast<double>(former[from[i]]) : 0;
  }
  return matrix;
}

Point world_spacing(const Matrix& to_world) {
  return (to_world * AxisOrder::nearest(to_world).to_former({})).spacing();
}

std::string describe(const Point& values, int64_t axes) {
  std::string text;
  for (int64_t i = axes - 1; i >= 0; --i) text += tk::concat(values[i], i > 0 ? " x " : "");
  return text;
}

tk::Tensor on_grid_of(const tk::Record& reference, const tk::Record& file) {
  const tk::Tensor wanted = reference["image"];
  const bool may_be_cropped = !file.text("segments").empty();
  Fit best{file["image"]};
  const std::vector<Matrix> worlds = placements_of(reference);
  const std::vector<Matrix> owns = placements_of(file);
  for (size_t i = 0; i < worlds.size() * owns.size(); ++i) {
    const Matrix to_reference = worlds[i / owns.size()].inverse() * owns[i % owns.size()];
    const Fit fit = fit_to(extent_of(wanted), file["image"], to_reference, may_be_cropped);
    if (i == 0 || fit.gap < best.gap) best = fit;
    if (best.gap <= kGridTolerance) break;
  }
  const auto& [values, gap] = best;
  const bool same_size = values.rank() == wanted.rank() && extent_of(values) == extent_of(wanted);
  if (same_size && gap <= kGridTolerance) return values;
  throw tk::BadInput(file.text("path"), ": its grid, ", describe_grid(file), ", is not that of ",
                     reference.text("path"), ", ", describe_grid(reference),
                     same_size ? tk::concat(": they lie up to ", gap, " voxels apart") : "",
                     "; resample one onto the other");
}

}  // namespace common
