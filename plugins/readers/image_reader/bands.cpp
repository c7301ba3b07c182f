#include "bands.hpp"

#include <array>

#include "common/images/opencv.hpp"

namespace {

template <class T>
tk::Tensor stack_bands(const Bands& bands) {
  const auto image = tk::Tensor::create<T>({std::ssize(bands), bands[0].rows, bands[0].cols});
  std::vector<cv::Mat> channels = common::planes(image);
  for (size_t i = 0; i < bands.size(); ++i) bands[i].convertTo(channels[i], channels[i].type());
  return image.tensor();
}

}  // namespace

tk::Tensor to_image(Bands bands) {
  if (bands.size() == 1) bands = Bands(3, bands[0]);
  const auto all_are = [&](int depth) {
    return std::ranges::count(bands, depth, &cv::Mat::depth) == std::ssize(bands);
  };
  if (all_are(CV_8U)) return stack_bands<uint8_t>(bands);
  if (all_are(CV_16U)) return stack_bands<uint16_t>(bands);
  return all_are(CV_16S) ? stack_bands<int16_t>(bands) : stack_bands<float>(bands);
}

void turn_upright(int orientation, cv::Mat& pixels) {
  if (orientation < 2 || orientation > 8) return;
  if (orientation > 4) pixels = pixels.t();
  // Of each four, the second is mirrored across, the third both ways, and the fourth downwards.
  constexpr std::array kFlipCodes{1, -1, 0};
  if (const int mirror = (orientation - 1) % 4; mirror > 0)
    cv::flip(pixels, pixels, kFlipCodes[mirror - 1]);
}
