#include "common/poses/pose_kind.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "common/files/names.hpp"
#include "toolkit/sdk/context.hpp"

namespace common {
namespace {

/// One for each category that has poses, in the order of their first annotations.
std::vector<PoseKind> posed_categories(const CocoFile& file) {
  std::vector<PoseKind> posed;
  std::set<std::string> seen;
  for (const CocoFile::Annotation& item : file.annotations) {
    if (item.keypoints.empty() || !seen.insert(item.category_id).second) continue;
    const auto found =
        std::ranges::find(file.categories, item.category_id, &CocoFile::Category::id);
    posed.push_back({found != file.categories.end()
                         ? *found
                         : CocoFile::Category{item.category_id, "person", {}, {}},
                     std::ssize(item.keypoints) / 3});
  }
  return posed;
}

}  // namespace

PoseKind PoseKind::choose(const CocoFile& file, const fs::path& path, const std::string& name,
                          const JointNames& joints) {
  const std::vector<PoseKind> posed = posed_categories(file);
  if (posed.empty()) throw tk::BadInput(path.string(), ": none of its annotations has 'keypoints'");
  PoseKind kind = *std::ranges::max_element(posed, {}, [&](const PoseKind& one) {
    return std::pair(folded(one.category.name) == folded(name),
                     !joints.empty() && same_joints(joints, one.category.keypoints));
  });
  for (const PoseKind& one : posed) {
    if (same_joints(kind.category.keypoints, one.category.keypoints)) {
      kind.members[one.category.id] = one.category.keypoints;
    } else {
      kind.others[one.category.id] = one.category.name;
    }
  }
  return kind;
}

std::string PoseKind::omission() const {
  if (others.empty()) return "";
  std::vector<std::string> names;
  names.reserve(others.size());
  for (const auto& [id, name] : others) names.push_back(name);
  return tk::concat("the poses of ", some_of(names), " have other joints than those of ",
                    category.name, ", and are left out");
}

JointOrder match_joints(const JointNames& wanted, const JointNames& given, bool vouched,
                        const std::string& place) {
  JointOrder order = find_joints(wanted, given);
  const int64_t shared = std::ssize(order) - std::ranges::count(order, -1);
  if (shared == std::min(std::ssize(wanted), std::ssize(given))) return order;

  const bool numbered = are_numbered(wanted) || are_numbered(given);
  bool moved = false;
  for (int64_t j = 0; j < std::ssize(order); ++j) moved = moved || (order[j] >= 0 && order[j] != j);
  // A skeleton may be the start of a longer list, but only the user can say so.
  const bool fits = given.size() == wanted.size() || (vouched && given.size() > wanted.size());
  if (!fits || (!numbered && (moved || (shared == 0 && !vouched)))) {
    throw tk::BadInput(place, ": its joints are ", some_of(given), ", but the skeleton's are ",
                       some_of(wanted), "; give them the same names");
  }
  if (!numbered && !vouched) {
    const auto first = std::ranges::find(order, -1) - order.begin();
    tk::log(TK_WARNING, tk::concat(place, ": its joint '", given[first], "' is taken for '",
                                   wanted[first], "', which has that place in the skeleton"));
  }
  std::iota(order.begin(), order.end(), 0);
  return order;
}

JointOrders::JointOrders(const PoseKind& kind, const Skeleton& skeleton, bool vouched,
                         std::string place)
    : kind_(kind),
      skeleton_(skeleton),
      vouched_(vouched),
      place_(std::move(place)),
      positions_(find_joints(skeleton.names, skeleton.names)) {}

const JointOrder* JointOrders::of(const CocoFile::Annotation& item) {
  const int64_t count = std::ssize(item.keypoints);
  const auto named = kind_.members.find(item.category_id);
  if (named == kind_.members.end() || 3 * std::ssize(named->second) != count) {
    return count == 3 * skeleton_.size() || count == 3 * skeleton_.annotated_joints ? &positions_
                                                                                    : nullptr;
  }
  const auto [known, is_new] = by_category_.try_emplace(item.category_id);
  if (is_new) known->second = match_joints(skeleton_.names, named->second, vouched_, place_);
  return &known->second;
}

}  // namespace common
