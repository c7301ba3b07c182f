#include "sides.hpp"

#include <cmath>
#include <map>
#include <regex>

#include "common/files/files.hpp"

namespace unet_planner {
namespace {

struct SidedName {
  std::string rest;
  int side = 0;  ///< -1 for left, 1 for right, and 0 if the name has neither.
};

SidedName parse_name(const std::string& name) {
  static const std::regex kWord("[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+");
  static const std::regex kJoined("(left|right)?(.*?)(left|right)?");
  static const std::map<std::string, int> kSides{{"l", -1}, {"lt", -1}, {"left", -1},
                                                 {"r", 1},  {"rt", 1},  {"right", 1}};
  const std::string text = name.substr(0, 200);
  SidedName parsed;
  for (std::sregex_iterator found(text.begin(), text.end(), kWord), end; found != end; ++found) {
    const std::string word = common::lowercase(found->str());
    std::smatch parts;
    std::regex_match(word, parts, kJoined);
    const std::string mark = kSides.contains(word) ? word : parts.str(1) + parts.str(3);
    if (kSides.contains(mark)) parsed.side = kSides.at(mark);
    if (mark != word) parsed.rest += parts.str(2);
  }
  return parsed;
}

/// Whether two classes are of like size, and lie side by side. The heart's ventricles do not.
bool are_mirror_images(const Fingerprint& fingerprint, size_t a, size_t b) {
  constexpr double kMostRatio = 1.5;
  constexpr double kMostSlope = 0.35;
  std::vector<double> slopes;
  for (const Case& one : fingerprint.cases()) {
    if (one.structures[a].voxels == 0 || one.structures[b].voxels == 0) continue;
    Lengths gaps;
    for (size_t i = 0; i < one.shape.size(); ++i)
      gaps.push_back(std::abs(one.structures[a].center[i] - one.structures[b].center[i]) *
                     one.spacing[i]);
    const double across = std::exchange(gaps.back(), 0);
    slopes.push_back(std::ranges::max(gaps) / std::max(across, 1e-9));
  }
  const double ratio = fingerprint.median_volume(a) / fingerprint.median_volume(b);
  return ratio < kMostRatio && 1 / ratio < kMostRatio &&
         (slopes.empty() || percentile(slopes, 50) < kMostSlope);
}

/// Whether a class keeps to one side of the others or, where it is alone, of the image.
bool keeps_to_one_side(const Fingerprint& fingerprint, size_t k) {
  constexpr double kLeastOffset = 0.02;
  std::vector<double> offsets;
  for (const Case& one : fingerprint.cases()) {
    if (one.structures[k].voxels == 0) continue;
    double sum = 0;
    double count = 0;
    for (const Structure& other : one.structures) {
      sum += other.voxels > 0 ? other.center.back() : 0;
      count += other.voxels > 0 ? 1 : 0;
    }
    const double middle = count > 1 ? sum / count : one.shape.back() / 2;
    offsets.push_back((one.structures[k].center.back() - middle) / one.shape.back());
  }
  return !offsets.empty() && std::abs(percentile(offsets, 50)) > kLeastOffset &&
         percentile(offsets, 15) * percentile(offsets, 85) > 0;
}

}  // namespace

Sides Sides::of(const std::vector<std::string>& classes, const Fingerprint& fingerprint) {
  std::vector<SidedName> names(classes.size());
  std::ranges::transform(classes, names.begin(), parse_name);
  Sides sides;
  for (size_t k = 0; k < names.size(); ++k) {
    const auto is_twin = [&](const SidedName& other) {
      return other.side == -names[k].side && other.rest == names[k].rest;
    };
    const auto is_namesake = [&](const SidedName& other) { return other.rest == names[k].rest; };
    const size_t twin = std::ranges::find_if(names, is_twin) - names.begin();
    const bool is_paired = names[k].side != 0 && twin < names.size() &&
                           std::ranges::count_if(names, is_namesake) == 2 &&
                           are_mirror_images(fingerprint, k, twin);
    if (!is_paired && (names[k].side != 0 || keeps_to_one_side(fingerprint, k)))
      return {{}, classes[k]};
    if (is_paired && k < twin)
      sides.pairs.insert(sides.pairs.end(),
                         {static_cast<int64_t>(k) + 1, static_cast<int64_t>(twin) + 1});
  }
  return sides;
}

}  // namespace unet_planner
