#include "class_map.hpp"

#include <opencv2/imgproc.hpp>

namespace volume_io {

std::vector<common::Segment> class_segments(const tk::Node& description) {
  const auto values = description["category_ids"].list<int64_t>();
  std::vector<common::Segment> segments;
  for (const std::string& name : description["classes"].list<std::string>()) {
    const int64_t k = std::ssize(segments);
    segments.push_back({.name = name, .value = k < std::ssize(values) ? values[k] : k + 1});
  }
  return segments;
}

std::array<uint8_t, 3> class_color(size_t id) {
  cv::Mat pixel(1, 1, CV_8UC3,
                cv::Scalar(static_cast<double>(id * 69 % 180), id == 1 ? 255 : 200, 255));
  cv::cvtColor(pixel, pixel, cv::COLOR_HSV2RGB);
  return {pixel.data[0], pixel.data[1], pixel.data[2]};
}

ClassMap::ClassMap(const tk::Tensor& mask, size_t classes)
    : ids_(mask.values<uint8_t>()),
      extent_(common::extent_of(mask)),
      in_slice_(extent_[2]),
      overlaps_(Ids().size()) {
  if (classes < 1 || classes >= common::kIgnored)
    throw tk::BadInput("it takes from 1 to 254 classes, and the network has ", classes);
  const int64_t area = extent_[0] * extent_[1];
  const int64_t voxels = common::voxel_count(extent_);
  for (int64_t i = 0; i < std::ssize(ids_); ++i) {
    const uint8_t id = ids_[i];
    if (id == 0 || id > classes) continue;
    in_slice_[i % voxels / area][id] = true;
    for (int64_t below = i - voxels; below >= 0; below -= voxels) {
      const uint8_t other = ids_[below];
      if (other != 0 && other != id && other <= classes)
        overlaps_[id][other] = overlaps_[other][id] = true;
    }
  }
}

bool ClassMap::has(size_t id) const {
  return std::ranges::any_of(in_slice_, [&](const Ids& ids) { return ids[id]; });
}

bool ClassMap::has_overlaps() const {
  return std::ranges::any_of(overlaps_, [](const Ids& ids) { return ids.any(); });
}

std::vector<uint8_t> ClassMap::slice(size_t id, int64_t z) const {
  const int64_t area = extent_[0] * extent_[1];
  std::vector<uint8_t> pixels(area);
  for (int64_t start = z * area; start < std::ssize(ids_); start += common::voxel_count(extent_)) {
    for (int64_t i = 0; i < area; ++i) pixels[i] |= ids_[start + i] == id ? 1 : 0;
  }
  return pixels;
}

}  // namespace volume_io
