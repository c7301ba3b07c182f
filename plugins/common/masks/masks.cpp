#include "common/masks/masks.hpp"

#include <algorithm>
#include <set>

#include "common/images/image_files.hpp"

namespace common {
namespace {

/// More colours than this in a lossless file are taken for the noise of an earlier JPEG.
constexpr size_t kMostCleanColors = 8;
constexpr int kNoise = 32;
constexpr int kMiddle = 128;
constexpr int kBright = 192;
constexpr int kNearWhite = 224;

struct Survey {
  std::vector<uint8_t> brightness;  ///< Each pixel's brightest channel.
  int64_t width;
  std::set<int> colors{};  ///< Up to one more than kMostCleanColors.
  bool grey = true;
};

Survey survey(const tk::Tensor& image) {
  const auto rgb = image.values<uint8_t>();
  const size_t pixels = rgb.size() / 3;
  Survey found{std::vector<uint8_t>(pixels), image.size(2)};
  int previous = -1;
  for (size_t i = 0; i < pixels; ++i) {
    const auto [least, most] = std::minmax({rgb[i], rgb[pixels + i], rgb[2 * pixels + i]});
    found.brightness[i] = most;
    found.grey = found.grey && most - least < kNoise;
    const int color = rgb[i] << 16 | rgb[pixels + i] << 8 | rgb[2 * pixels + i];
    if (color != previous && found.colors.size() <= kMostCleanColors) found.colors.insert(color);
    previous = color;
  }
  return found;
}

/// The values of a mask that exceeds 8 bits, of which several may share a level. Empty for other
/// masks, and if there are too many for a clean one.
std::set<int> wide_values(const tk::Tensor& image) {
  if (image.dtype() == TK_UINT8 || peak_of(image) <= UINT8_MAX) return {};
  std::set<int> values;
  for (const int32_t value : image.values<int32_t>()) {
    if (values.insert(value).second && values.size() > kMostCleanColors) return {};
  }
  return values;
}

/// Whether some 3x3 pixels share one tone from `lowest` up to `end`. A class has such an area, and
/// a smoothed edge has none.
bool has_middle_area(const Survey& found, int lowest, int end) {
  const int64_t width = found.width;
  for (int64_t i = 0; i + 2 * width + 2 < std::ssize(found.brightness); ++i) {
    const int tone = found.brightness[i];
    bool solid = tone >= lowest && tone < end && i % width + 2 < width;
    for (int64_t k = 1; solid && k < 9; ++k)
      solid = found.brightness[i + k / 3 * width + k % 3] == tone;
    if (solid) return true;
  }
  return false;
}

/// None if the mask may hold several classes.
std::optional<int> choose_threshold(const fs::path& path, const Survey& found) {
  const bool lossy = is_lossy(path);
  const auto [darkest, brightest] = std::ranges::minmax(found.brightness);
  if (brightest == 0) return 0;
  if (!lossy && darkest == 1 && brightest == 1) return 0;
  if (!lossy && found.colors.size() == 2 && darkest < brightest) return darkest;

  // Noise is as wide among the bright pixels as among the dark, so these are class ids and a void.
  const auto is_id_or_void = [](uint8_t tone) { return tone < kNoise || tone == 255; };
  if (!lossy && found.colors.size() > 2 && std::ranges::all_of(found.brightness, is_id_or_void))
    return std::nullopt;

  const bool noisy = lossy || found.colors.size() > kMostCleanColors;
  const bool on_dark = found.grey || darkest < kNoise;
  const bool colored_classes = !noisy && !found.grey;
  if (brightest >= kBright && on_dark && !colored_classes &&
      !has_middle_area(found, noisy ? kNoise : 1, noisy ? kBright : kNearWhite))
    return kMiddle;
  return std::nullopt;
}

}  // namespace

bool is_lossy(const fs::path& path) {
  const std::string suffix = lowercase(path.extension().string());
  return suffix == ".jpg" || suffix == ".jpeg" || suffix == ".jfif";
}

std::optional<std::set<int>> binary_foreground(const fs::path& path) {
  const tk::Tensor image = mask_colors(read_image(path), path);
  const std::set<int> wide = wide_values(image);
  if (!wide.empty() && wide.size() <= 2)
    return std::set{*wide.rbegin() == UINT16_MAX ? 0xFFFFFF : *wide.rbegin()};
  const Survey found = survey(to_eight_bits(image));
  if (wide.size() > found.colors.size()) return std::nullopt;
  if (!choose_threshold(path, found)) return std::nullopt;
  if (found.colors.size() > 2 || is_lossy(path)) return std::set<int>();
  std::set<int> colors = found.colors;
  const auto brightness = [](int color) {
    return std::max({color >> 16, color >> 8 & 255, color & 255});
  };
  if (colors.size() == 2) colors.erase(std::ranges::min(colors, {}, brightness));
  colors.erase(0);
  return colors;
}

tk::Tensor read_image(const fs::path& path) {
  tk::Record record;
  record.read(path);
  return record["image"];
}

tk::Tensor read_binary_mask(const fs::path& path, std::optional<int> threshold) {
  tk::Tensor image = mask_colors(read_image(path), path);
  if (const std::set<int> wide = wide_values(image);
      !threshold && !wide.empty() && wide.size() <= 2)
    image = to(to(image, TK_FLOAT32) > *wide.rbegin() - 0.5, TK_UINT8);
  const Survey found = survey(to_eight_bits(image));
  if (!threshold) threshold = choose_threshold(path, found);
  if (!threshold) {
    throw tk::BadInput(path.string(),
                       ": the mask is not plainly one bright foreground on a dark background; save "
                       "it as 0 and 255, ",
                       kThresholdRemedy);
  }
  const int level = *threshold;
  const auto mask = tk::Tensor::create<uint8_t>({1, image.size(1), image.size(2)});
  std::ranges::transform(found.brightness, mask.begin(),
                         [&](uint8_t value) { return value > level; });
  return mask.tensor();
}

}  // namespace common
