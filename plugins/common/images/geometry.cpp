#include "common/images/geometry.hpp"

#include "common/boxes/objects.hpp"
#include "toolkit/sdk/ops.hpp"

namespace common {
namespace {

tk::Tensor move_boxes(const tk::Tensor& tensor, const AxisMap& map) {
  std::vector<Box> boxes = to_boxes(tensor);
  for (Box& box : boxes) {
    box = Box::centered(map.scale_x * box.center_x() + map.shift_x,
                        map.scale_y * box.center_y() + map.shift_y,
                        std::abs(map.scale_x) * box.width(), std::abs(map.scale_y) * box.height());
  }
  return to_tensor(boxes);
}

tk::Tensor move_keypoints(const tk::Tensor& keypoints, const AxisMap& map) {
  return tk::to(keypoints * tk::Tensor::from<double>({map.scale_x, map.scale_y, 1}) +
                    tk::Tensor::from<double>({map.shift_x, map.shift_y, 0}),
                TK_FLOAT32);
}

}  // namespace

bool is_dense(const tk::Field& field) {
  return field.role == TK_ROLE_IMAGE || field.role == TK_ROLE_MASK || field.role == TK_ROLE_HEATMAP;
}

bool holds_classes(const tk::Field& field) {
  const tk_dtype dtype = field.tensor.dtype();
  return field.role == TK_ROLE_MASK && dtype != TK_FLOAT32 && dtype != TK_FLOAT64;
}

Size image_size(const tk::Record& sample) {
  for (const tk::Field& field : sample.fields()) {
    if (field.role == TK_ROLE_IMAGE && field.tensor.rank() == 3) {
      return {field.tensor.size(1), field.tensor.size(2)};
    }
  }
  throw tk::BadInput(
      "it needs an image of the shape [channels, height, width], and the sample has none");
}

Size parse_size(const tk::Node& list, const char* what) {
  const std::vector<int64_t> sizes = list.list<int64_t>();
  if (sizes.empty() || sizes.size() > 2)
    throw tk::BadInput(what, " must be one size, or height and width");
  return {sizes.front(), sizes.back()};
}

void extend_to_source(tk::Record& sample, const Affine& to_former) {
  std::vector<double> matrix{1, 0, 0, 0, 1, 0, 0, 0, 1};
  if (sample.has("to_source")) {
    const auto old = sample["to_source"].values<double>();
    if (old.size() != matrix.size()) throw tk::BadInput("it works only in two dimensions");
    matrix.assign(old.begin(), old.end());
  }
  for (const size_t row : {0, 3}) {
    const double x = std::exchange(matrix[row], 0);
    const double y = std::exchange(matrix[row + 1], 0);
    for (size_t i = 0; i < 3; ++i) matrix[row + i] += x * to_former[i] + y * to_former[3 + i];
  }
  sample.set("to_source", tk::Tensor::from(matrix, {3, 3}));
}

void move_geometry(tk::Record& sample, const AxisMap& map) {
  for (tk::Field& field : sample.fields()) {
    if (field.role == TK_ROLE_BOXES) field.tensor = move_boxes(field.tensor, map);
    if (field.role == TK_ROLE_KEYPOINTS) field.tensor = move_keypoints(field.tensor, map);
    sample.set(field);
  }
  extend_to_source(sample, {1 / map.scale_x, 0, -map.shift_x / map.scale_x, 0, 1 / map.scale_y,
                            -map.shift_y / map.scale_y});
}

void keep_objects(tk::Record& sample, const std::vector<int64_t>& rows) {
  const tk::Tensor index = tk::Tensor::from(rows);
  for (tk::Field& field : sample.fields()) {
    if (field.role == TK_ROLE_BOXES || field.role == TK_ROLE_KEYPOINTS ||
        field.role == TK_ROLE_PER_OBJECT) {
      field.tensor = tk::index_select(field.tensor, 0, index);
      sample.set(field);
    }
  }
}

void require_input_multiple(const tk::Node& description, int64_t stride) {
  const Size size = parse_size(description["input_size"], "input_size");
  for (const int64_t side : {size.height, size.width}) {
    if (side % stride == 0) continue;
    const int64_t below = side / stride * stride;
    throw tk::BadInput("input_size must be a multiple of ", stride, ", and ", side, " is not; use ",
                       below > 0 ? tk::concat(below, " or ") : "", below + stride);
  }
}

}  // namespace common
