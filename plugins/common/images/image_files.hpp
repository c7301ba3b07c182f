// Images and masks, as readers give them in any depth.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// Reads the image of a 2D sample. The host takes a NumPy array of three axes for a volume; here
/// its bands are on the shorter of its first and last axes.
inline void read_sample_image(tk::Record& sample, const std::string& path) {
  sample.read(path);
  const tk::Tensor array = sample["image"];
  if (array.rank() != 4 || array.size(0) != 1 || sample.has("to_world")) return;
  const tk::Tensor image = reshape(array, {array.size(1), array.size(2), array.size(3)});
  sample.set("image", image.size(0) <= image.size(2) ? image : permute(image, {2, 0, 1}),
             TK_ROLE_IMAGE, TK_BATCH_STACK);
  sample.set_text("unscaled", "true");
}

/// The three colours of a mask's image, in its own depth. `path` is for errors.
inline tk::Tensor mask_colors(const tk::Tensor& image, const std::string& path) {
  if (image.size(0) == 3) return image;
  if (image.size(0) == 4) {
    // OpenCV writes alpha to a TIFF file without tagging it.
    const auto fourth = slice(image, 0, 3, 4).values<float>();
    if (std::ranges::count(fourth, fourth[0]) == std::ssize(fourth)) return slice(image, 0, 0, 3);
  }
  throw tk::BadInput(path, ": it has ", image.size(0),
                     " bands, and a mask must be grey or RGB; save it with one value a class");
}

/// The greatest of the values, passing over those that are not numbers; at least 0.
inline float peak_of(const tk::Tensor& image) {
  float peak = 0;
  for (const float value : image.values<float>()) peak = std::max(peak, value);
  return peak;
}

/// A mask or a map of scores as uint8. Values that fit are kept, but for floats up to 1, which are
/// scaled up; 16 bits are scaled down.
inline tk::Tensor to_eight_bits(const tk::Tensor& image) {
  if (image.dtype() == TK_UINT8) return image;
  const float peak = peak_of(image);
  const float gain = peak > 255 ? 1 / 257.0F : image.dtype() == TK_FLOAT32 && peak <= 1 ? 255 : 1;
  const auto levels = tk::Tensor::create<uint8_t>(image.shape());
  std::ranges::transform(image.values<float>(), levels.begin(), [&](float value) {
    return value > 0 ? std::lrint(std::min(value * gain, 255.0F)) : 0;
  });
  return levels.tensor();
}

}  // namespace common
