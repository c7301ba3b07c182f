#include "planes.hpp"

#include <opencv2/imgproc.hpp>

#include "common/images/opencv.hpp"
#include "common/masks/labels.hpp"
#include "common/volumes/grid.hpp"
#include "paint.hpp"

namespace overlays {
namespace {

using common::AxisOrder;
using common::Extent;

constexpr int kSide = 448;
constexpr int kMargin = 24;

struct View {
  const char* name;
  const char* plain_name;  ///< For a volume without an orientation.
  size_t right;            ///< The world's axes that run across, down and through the picture.
  size_t down;
  size_t through;
};
constexpr std::array kViews{View{"axial", "x, y", 0, 1, 2}, View{"coronal", "x, z", 0, 2, 1},
                            View{"sagittal", "y, z", 1, 2, 0}};

/// On each axis, the slice with the most labelled voxels; the middle one if there are none.
Extent fullest_slices(const std::vector<tk::Tensor>& masks) {
  const Extent extent = common::extent_of(masks.at(0));
  std::array<std::vector<int64_t>, 3> counts;
  for (size_t axis = 0; axis < 3; ++axis) {
    counts[axis].resize(extent[axis]);
    counts[axis][extent[axis] / 2] = 1;
  }
  for (const tk::Tensor& mask : masks) {
    const auto ids = mask.values<uint8_t>();
    for (int64_t i = 0; i < common::voxel_count(extent); ++i) {
      if (ids[i] == 0 || ids[i] == common::kIgnored) continue;
      counts[0][i % extent[0]] += 2;
      counts[1][i / extent[0] % extent[1]] += 2;
      counts[2][i / extent[0] / extent[1]] += 2;
    }
  }
  Extent fullest{};
  for (size_t axis = 0; axis < 3; ++axis)
    fullest[axis] = std::ranges::max_element(counts[axis]) - counts[axis].begin();
  return fullest;
}

/// Of the first channel, as floats, with the head at the top.
cv::Mat cut(const tk::Tensor& dense, const AxisOrder& order, const View& view, const Extent& at) {
  const size_t axis = order.from[view.through];
  const auto dimension = 3 - static_cast<int64_t>(axis);
  const AxisOrder upright{
      {order.from[view.right], order.from[view.down], axis},
      {order.reversed[view.right], order.reversed[view.down] != (view.down == 2), false}};
  const tk::Tensor plane =
      upright.apply(slice(slice(dense, 0, 0, 1), dimension, at[axis], at[axis] + 1));
  const auto values = reshape(plane, {1, plane.size(2), plane.size(3)}).values<float>();
  return common::planes(values).at(0).clone();
}

std::vector<double> spread_of(const std::vector<cv::Mat>& planes) {
  std::vector<float> values;
  for (const cv::Mat& plane : planes)
    values.insert(values.end(), plane.begin<float>(), plane.end<float>());
  std::ranges::sort(values);
  const size_t tail = values.size() / 200;
  return {values[tail], values[values.size() - 1 - tail] + 1e-6};
}

cv::Mat resized(const cv::Mat& plane, cv::Size size, int interpolation) {
  cv::Mat result;
  cv::resize(plane, result, size, 0, 0, interpolation);
  result.convertTo(result, CV_8U);
  return result;
}

}  // namespace

cv::Mat three_planes(const tk::Record& source, const tk::Tensor& labels, const tk::Tensor& truth,
                     const std::vector<std::string>& classes, std::vector<double> window) {
  const std::optional<common::Matrix> known = common::world_of(source);
  const common::Matrix world = known.value_or(common::Matrix());
  const AxisOrder order = AxisOrder::nearest(world);
  const common::Point lengths =
      common::Matrix::scaling(world.spacing())(common::to_point(common::extent_of(labels)));
  const auto pixels = [&](size_t axis) {
    return std::max(
        1, static_cast<int>(kSide * lengths[order.from[axis]] / std::ranges::max(lengths)));
  };
  const Extent at = fullest_slices(truth ? std::vector{labels, truth} : std::vector{labels});
  std::vector<cv::Mat> images;
  images.reserve(kViews.size());
  for (const View& view : kViews) images.push_back(cut(source["image"], order, view, at));
  if (window.empty()) window = spread_of(images);

  cv::Mat page = cv::Mat::zeros(std::max(pixels(1), pixels(2)) + kMargin,
                                2 * pixels(0) + pixels(1) + 3 * kMargin, CV_8UC3);
  std::vector<cv::Mat> drawn;
  int x = kMargin / 2;
  for (const View& view : kViews) {
    const cv::Size size(pixels(view.right), pixels(view.down));
    const auto ids = [&](const tk::Tensor& mask) {
      return mask ? resized(cut(mask, order, view, at), size, cv::INTER_NEAREST_EXACT) : cv::Mat();
    };
    const cv::Mat grey = (images[drawn.size()] - window[0]) * (255 / (window[1] - window[0]));
    cv::Mat picture;
    cv::cvtColor(resized(grey, size, cv::INTER_LINEAR), picture, cv::COLOR_GRAY2BGR);
    paint(picture, drawn.emplace_back(ids(labels)), ids(truth));
    picture.copyTo(page(cv::Rect({x, kMargin}, size)));
    caption(
        page,
        tk::concat(known ? view.name : view.plain_name, ", slice ", at[order.from[view.through]]),
        {x, kMargin - 8});
    x += size.width + kMargin;
  }
  return with_legend(page, classes, drawn);
}

}  // namespace overlays
