#include "common/masks.hpp"

#include <array>
#include <numeric>
#include <set>

namespace common {
namespace {

/// More colours than this are taken for smoothed edges, and not for classes.
constexpr size_t kMostClassColors = 8;
constexpr int kMiddle = 128;
constexpr int kNoise = 32;

struct Survey {
  std::vector<uint8_t> brightness;  ///< Each pixel's brightest channel.
  std::array<int64_t, 256> histogram{};
  std::set<std::pair<int, int>>
      colors{};  ///< Brightness and RGB, up to one more than kMostClassColors.

  int64_t count(int low, int high) const {
    return std::accumulate(histogram.begin() + low, histogram.begin() + high + 1, int64_t{0});
  }
};

Survey survey(const tk::Values<const uint8_t>& rgb) {
  const size_t pixels = rgb.size() / 3;
  Survey found{std::vector<uint8_t>(pixels)};
  int previous = -1;
  for (size_t i = 0; i < pixels; ++i) {
    const uint8_t bright = std::max({rgb[i], rgb[pixels + i], rgb[2 * pixels + i]});
    found.brightness[i] = bright;
    ++found.histogram[bright];
    const int color = rgb[i] << 16 | rgb[pixels + i] << 8 | rgb[2 * pixels + i];
    if (color != previous && found.colors.size() <= kMostClassColors)
      found.colors.emplace(bright, color);
    previous = color;
  }
  return found;
}

int choose_threshold(const fs::path& path, const Survey& found) {
  const std::string suffix = lowercase(path.extension().string());
  const bool lossy = suffix == ".jpg" || suffix == ".jpeg";
  const int darkest = found.colors.begin()->first;
  const int brightest = found.colors.rbegin()->first;
  if (!lossy && found.colors.size() == 1) return 0;
  if (!lossy && found.colors.size() == 2 && darkest < brightest) return darkest;

  // What is left must be dark and bright, with noise and at most a rim of tones between.
  const int64_t bright = found.count(kMiddle + 1, 255);
  const bool two_toned = found.count(2 * kNoise, kMiddle) <= 2 * bright;
  if (lossy ? two_toned : found.colors.size() > kMostClassColors && bright > 0 && two_toned)
    return kMiddle;
  // Grey levels that are all nearly black or nearly white, with a few of the former stray.
  const bool nearly_clean =
      found.count(kNoise, 255 - kNoise) == 0 && found.count(1, kNoise) * 10 < bright &&
      std::ranges::all_of(found.colors,
                          [](const auto& color) { return color.second == color.first * 0x010101; });
  if (nearly_clean) return kMiddle;
  throw tk::BadInput(
      path.string(),
      ": the mask has more than a background and a foreground colour; to take all that is "
      "brighter than N as foreground, set the option threshold=N");
}

}  // namespace

std::map<std::string, fs::path> images_by_stem(const fs::path& folder) {
  std::map<std::string, fs::path> images;
  for (const fs::path& file : files_in(folder, "")) {
    if (!is_image_file(file)) continue;
    const auto [entry, is_new] = images.emplace(file.stem().string(), file);
    if (!is_new) {
      throw tk::BadInput(file.string(), ": ", entry->second.filename().string(),
                         " has the same stem, by which files are paired; rename or remove one");
    }
  }
  return images;
}

std::optional<fs::path> child_folder(const fs::path& folder, const std::string& name) {
  for (const fs::path& child : folders_in(folder)) {
    const std::string found = lowercase(child.filename().string());
    if (found == name || found == name + "s") return child;
  }
  return std::nullopt;
}

tk::Tensor read_image(const fs::path& path) {
  tk::Record record;
  record.read(path);
  return record["image"];
}

tk::Tensor read_binary_mask(const fs::path& path, std::optional<int> threshold) {
  const tk::Tensor image = read_image(path);
  const Survey found = survey(image.values<uint8_t>());
  const int level = threshold ? *threshold : choose_threshold(path, found);
  const auto mask = tk::Tensor::create<uint8_t>({1, image.size(1), image.size(2)});
  std::ranges::transform(found.brightness, mask.begin(),
                         [&](uint8_t value) { return value > level; });
  return mask.tensor();
}

}  // namespace common
