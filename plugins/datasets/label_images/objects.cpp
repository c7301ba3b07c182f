#include "objects.hpp"

#include <set>

#include "common/images/image_files.hpp"
#include "common/images/opencv.hpp"
#include "common/instances/label_images.hpp"
#include "common/instances/mask_image.hpp"

namespace label_images {
namespace {

constexpr size_t kFilesTried = 12;
/// Images of classes seldom have as many values, each in one piece and with none left out.
constexpr size_t kLeastNumbered = 8;
/// Nor do a few of them have as many in all.
constexpr size_t kLeastValues = 64;
constexpr double kLeastShare = 0.9;

std::vector<uint32_t> packed_colors(const tk::Tensor& colors) {
  const auto values = colors.values<uint8_t>();
  std::vector<uint32_t> packed(values.size() / 3);
  for (size_t i = 0; i < packed.size(); ++i) {
    const uint32_t red = values[i];
    const uint32_t green = values[packed.size() + i];
    const uint32_t blue = values[2 * packed.size() + i];
    packed[i] = red | (red ^ green) << 8U | (red ^ blue) << 16U;
  }
  return packed;
}

std::vector<tk::ObjectMask> parts_of(const tk::ObjectMask& mask) {
  cv::Mat numbers;
  cv::connectedComponents(common::image_of(mask), numbers);
  const tk::Box bounds = mask.bounds();
  std::vector<tk::ObjectMask> parts;
  for (const auto& [number, part] :
       common::masks_by_value<int32_t>({numbers.ptr<int32_t>(), numbers.total()}, numbers.cols))
    parts.push_back(part.moved({.shift_x = bounds.x0, .shift_y = bounds.y0}));
  return parts;
}

bool is_jpeg(const fs::path& file) {
  const std::string suffix = common::lowercase(file.extension());
  return suffix == ".jpg" || suffix == ".jpeg";
}

}  // namespace

LabelImage::LabelImage(const fs::path& file) {
  if (is_jpeg(file))
    throw tk::BadInput(file.string(),
                       ": JPEG changes the values of a label image; save it as PNG or TIFF");
  tk::Record record;
  common::read_sample_image(record, file);
  size = tk::image_size(record);
  const tk::Tensor image = record["image"];
  const tk::Tensor bands = image.size(0) == 1 ? image : common::mask_colors(image, file);
  if (bands.dtype() == TK_UINT8 && bands.size(0) == 3) {
    for (auto& [value, mask] : common::masks_by_value<uint32_t>(packed_colors(bands), size.width))
      by_value[value] = std::move(mask);
  } else {
    const auto values = bands.select(0, 0).values<float>();
    if (!std::ranges::all_of(values, [](float value) {
          return value >= 0 && value < 0x1p24F && value == std::floor(value);
        })) {
      throw tk::BadInput(file.string(), ": a label image must hold whole numbers from 0 to ",
                         (1 << 24) - 1);
    }
    for (int64_t band = 1; band < bands.size(0); ++band) {
      if (!std::ranges::equal(values, bands.select(0, band).values<float>()))
        throw tk::BadInput(file.string(), ": a label image of more than 8 bits must be grey");
    }
    for (auto& [value, mask] : common::masks_by_value<float>(values, size.width))
      by_value[std::llround(value)] = std::move(mask);
  }
  is_binary = by_value.size() == 1 &&
              by_value.contains(bands.dtype() == TK_UINT16 ? UINT16_MAX : UINT8_MAX);
}

std::vector<tk::ObjectMask> LabelImage::objects() const {
  if (is_binary) return parts_of(by_value.begin()->second);
  std::vector<tk::ObjectMask> masks;
  masks.reserve(by_value.size());
  for (const auto& [value, mask] : by_value) masks.push_back(mask);
  return masks;
}

bool values_are_objects(const std::vector<fs::path>& files) try {
  common::disable_opencv_threads();
  const size_t tried = std::min(files.size(), kFilesTried);
  std::set<int64_t> values;
  std::set<size_t> counts;
  double masks = 0;
  double whole = 0;
  double gapless = 0;
  for (size_t i = 0; i < tried; ++i) {
    const LabelImage labels(files[i * files.size() / tried]);
    for (const auto& [value, mask] : labels.by_value) {
      values.insert(value);
      ++masks;
      // The stray levels at a soft mask's edge are specks.
      whole += mask.area() > 2 && common::contours_of(mask, cv::RETR_EXTERNAL).size() == 1 ? 1 : 0;
    }
    counts.insert(labels.by_value.size());
    gapless +=
        labels.by_value.empty() || labels.by_value.rbegin()->first == std::ssize(labels.by_value)
            ? 1
            : 0;
  }
  if (masks == 0 || whole < kLeastShare * masks) return false;
  return values.size() >= kLeastValues || (gapless >= kLeastShare * static_cast<double>(tried) &&
                                           counts.size() > 2 && *counts.rbegin() >= kLeastNumbered);
} catch (const tk::Error& error) {
  if (error.status() != TK_BAD_INPUT) throw;
  return false;
}

}  // namespace label_images
