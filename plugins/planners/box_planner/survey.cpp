#include "survey.hpp"

#include <map>

#include "common/boxes/objects.hpp"

namespace box_planner {
namespace {

int64_t outlines_in(const tk::Record& sample) {
  for (const tk::Field& field : sample.fields()) {
    if (field.role != TK_ROLE_OBJECT_MASKS) continue;
    return std::ranges::count(tk::to_object_masks(field.tensor), false, &tk::ObjectMask::empty);
  }
  return 0;
}

}  // namespace

Survey::Survey(const std::vector<tk::Record>& samples) {
  const std::vector<tk::Size> sizes = common::image_sizes(samples);
  std::vector<double> areas;
  std::vector<double> aspects;
  std::map<int64_t, std::vector<double>> sides_by_class;
  int64_t outlined = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!samples[i].has("boxes") || samples[i].has("keypoints")) continue;
    areas.push_back(static_cast<double>(sizes[i].height * sizes[i].width));
    aspects.push_back(static_cast<double>(sizes[i].width) / static_cast<double>(sizes[i].height));
    counts.push_back(0);
    outlined += outlines_in(samples[i]);
    for (const common::Object& object : common::read_objects(samples[i])) {
      if (object.ignored() || object.box.empty()) continue;
      sides.push_back(std::sqrt(object.box.area() / areas.back()));
      sides_by_class[object.label].push_back(sides.back());
      ++counts.back();
    }
  }
  if (sides.empty()) return;
  has_outlines = 2 * outlined >= std::ssize(sides);
  constexpr size_t kEnoughToJudge = 10;
  small_side = common::quantile(sides, 0.1);
  for (const auto& [label, own] : sides_by_class) {
    if (own.size() >= kEnoughToJudge) small_side = std::min(small_side, common::quantile(own, 0.5));
  }
  pixels = common::quantile(areas, 0.5);
  aspect = common::quantile(aspects, 0.5);
  for (double& own : aspects) own = std::max(own / aspect, aspect / own);
  distortion = common::quantile(aspects, 0.9);
}

}  // namespace box_planner
