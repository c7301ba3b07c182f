// What writers that draw share.
#pragma once

#include <opencv2/imgcodecs.hpp>

#include "common/files/files.hpp"
#include "common/images/opencv.hpp"
#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// Three colours in which every band shows: band k adds to colour k modulo 3. Of two bands, the
/// first is red and the second cyan.
inline tk::Tensor bands_as_colors(const tk::Tensor& image) {
  const int64_t bands = image.size(0);
  if (bands == 1 || bands == 3) return image;
  std::vector<tk::Tensor> colors;
  for (int64_t color = 0; color < 3; ++color) {
    std::vector<int64_t> members;
    for (int64_t band = std::min(color, bands - 1); band < bands; band += 3)
      members.push_back(band);
    colors.push_back(unsqueeze(mean(index_select(image, 0, tk::Tensor::from(members)), {0}), 0));
  }
  return cat(colors, 0);
}

/// A sample's image as BGR pixels, even after it was normalised.
inline cv::Mat picture_of(const tk::Record& sample) {
  tk::Tensor image = sample["image"];
  if (sample.has("to_pixels")) {
    const tk::Tensor undo = reshape(sample["to_pixels"], {-1, 2, 1});
    image = image * slice(undo, 1, 0, 1) + slice(undo, 1, 1, 2);
  }
  if (image.dtype() == TK_UINT8 && image.size(0) == 3) return to_bgr(image);
  return to_bgr(clamp(bands_as_colors(to(image, TK_FLOAT32)) + 0.5, 0, 255));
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
