// What writers that draw share.
#pragma once

#include <opencv2/imgcodecs.hpp>

#include "common/files.hpp"
#include "common/opencv.hpp"
#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// A sample's image as BGR pixels, even after it was normalised.
inline cv::Mat picture_of(const tk::Record& sample) {
  tk::Tensor image = sample["image"];
  if (sample.has("to_pixels")) {
    const tk::Tensor undo = reshape(sample["to_pixels"], {-1, 2, 1});
    image = clamp(image * slice(undo, 1, 0, 1) + slice(undo, 1, 1, 2) + 0.5, 0, 255);
  }
  return to_bgr(image);
}

/// Whether the source has a truth to draw. In a preview, the sample is its own prediction.
inline bool has_own(const tk::Record& source, const tk::Record& prediction, const char* field) {
  return source.has(field) &&
         (!prediction.has(field) || source[field].handle() != prediction[field].handle());
}

/// In the format of the path's suffix.
inline void write_picture(const fs::path& path, const cv::Mat& picture) {
  std::vector<unsigned char> bytes;
  cv::imencode(path.extension().string(), picture, bytes);
  write_file(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace common
