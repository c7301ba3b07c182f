#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "toolkit/sdk/node.hpp"

namespace common {

/// The joints of one kind of pose. docs/pose.md gives the file.
struct Skeleton {
  using Pairs = std::vector<std::array<int64_t, 2>>;

  std::vector<std::string> names;
  Pairs flip_pairs{};
  Pairs limbs{};
  std::vector<double> sigmas{};  ///< Of the first joints, which are those that are scored.
  std::vector<int64_t> upper_body{};
  int64_t annotated_joints =
      0;  ///< How many its annotations may have instead; 0 if no other count.
  double least_visibility = 1;
  bool mirrors = true;  ///< Whether `flip_pairs` is known to hold all that a mirror swaps.

  /// A built-in one's name, or a YAML file.
  static Skeleton load(const std::string& source);
  /// Those of several, one after another.
  static Skeleton join(const std::vector<Skeleton>& parts);
  /// The built-in one with these names; without names, the one whose annotations have that many.
  static std::optional<Skeleton> built_in(const std::vector<std::string>& names, int64_t joints);
  /// With flip pairs by what the names say of left and right, and the sigmas of a built-in one that
  /// has all these names, or else one sigma for all.
  static Skeleton of_names(std::vector<std::string> names);

  /// Throws if the description has none.
  static Skeleton from(const tk::Node& description);
  void describe(const tk::NodeWriter& description) const;

  int64_t size() const { return std::ssize(names); }
  /// For each joint, the one that it is in a mirror.
  std::vector<int64_t> mirrored() const;
};

}  // namespace common
