// Objects' masks as dense planes, which tests can compare.
#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>

#include "support/host_test.hpp"

namespace toolkit::test {

/// Boolean [objects, height, width]. A test failure for a run that is out of order or outside.
inline at::Tensor dense_masks(const at::Tensor& runs, int64_t objects, int64_t height,
                              int64_t width) {
  at::Tensor planes = at::zeros({objects, height, width}, at::kBool);
  auto pixels = planes.accessor<bool, 3>();
  const auto run = runs.accessor<int32_t, 2>();
  std::array<int32_t, 3> last{-1, 0, 0};
  for (int64_t i = 0; i < run.size(0); ++i) {
    const auto [object, y, x0, x1] = std::array{run[i][0], run[i][1], run[i][2], run[i][3]};
    if (std::array{object, y, x0} <= last || object >= objects || y < 0 || y >= height || x0 < 0 ||
        x1 <= x0 || x1 > width) {
      ADD_FAILURE() << "run " << i << " is " << object << " " << y << " " << x0 << " " << x1;
      break;
    }
    std::fill_n(&pixels[object][y][x0], x1 - x0, true);
    last = {object, y, x1};
  }
  return planes;
}

inline at::Tensor dense_masks(const Record& record) {
  const at::Tensor& image = field(record, "image");
  return dense_masks(field(record, "masks"), field(record, "boxes").size(0), image.size(1),
                     image.size(2));
}

inline Field masks_field(const at::Tensor& planes) {
  const at::Tensor border = at::zeros({planes.size(0), planes.size(1), 1}, at::kChar);
  const at::Tensor steps = planes.to(at::kChar).diff(1, 2, border, border);
  const at::Tensor runs = at::zeros({steps.eq(1).sum().item<int64_t>(), 4}, at::kInt);
  runs.slice(1, 0, 3).copy_(steps.eq(1).nonzero());
  runs.select(1, 3).copy_(steps.eq(-1).nonzero().select(1, 2));
  return {"masks", runs, TK_ROLE_OBJECT_MASKS};
}

/// The pixels whose centres are within `radius` of a point.
inline at::Tensor disc(int64_t height, int64_t width, double x, double y, double radius) {
  return at::arange(width, at::kDouble)
      .add(0.5 - x)
      .square()
      .add(at::arange(height, at::kDouble).add(0.5 - y).square().unsqueeze(1))
      .lt(radius * radius);
}

inline double mask_iou(const at::Tensor& a, const at::Tensor& b) {
  return a.logical_and(b).sum().item<double>() / a.logical_or(b).sum().item<double>();
}

/// The box around the true pixels of a plane; nothing if there are none.
inline Numbers bounds_of(const at::Tensor& plane) {
  const at::Tensor places = plane.nonzero();
  if (places.size(0) == 0) return {};
  const Numbers first = numbers(places.amin(0));
  const Numbers last = numbers(places.amax(0));
  return {first[1], first[0], last[1] + 1, last[0] + 1};
}

/// A sample of one object of class 0 for each plane.
inline Record masks_sample(const at::Tensor& planes) {
  Numbers corners;
  for (const at::Tensor& plane : planes.unbind())
    std::ranges::copy(bounds_of(plane), std::back_inserter(corners));
  Record sample = boxes_sample(planes.size(2), planes.size(1), corners, Numbers(planes.size(0), 0));
  sample.set(masks_field(planes));
  return sample;
}

}  // namespace toolkit::test
