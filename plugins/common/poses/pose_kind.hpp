#pragma once

#include <map>
#include <string>

#include "common/boxes/coco_file.hpp"
#include "common/poses/joint_names.hpp"
#include "common/poses/skeleton.hpp"

namespace common {

/// A network has one set of joints, and a file may have several. This is the part of a file that
/// has one of them: a category, and all others whose joints have the same names.
struct PoseKind {
  CocoFile::Category category;
  int64_t joints = 0;                           ///< How many its first annotation has.
  std::map<std::string, JointNames> members{};  ///< Each one's own order, by the category's id.
  std::map<std::string, std::string> others{};  ///< The names of the rest that have poses, by id.

  /// The category of that name; else the first with those joints; else the first annotation's.
  /// Throws if no annotation has keypoints.
  static PoseKind choose(const CocoFile& file, const fs::path& path, const std::string& name,
                         const JointNames& joints);

  /// Says which categories are left out; "" if none is.
  std::string omission() const;
};

/// Where each of `wanted` is among the joints `given`, of a file at `place`. Names decide if one
/// list has all of the other's. Otherwise positions do, provided that no name contradicts them and
/// that something speaks for them: a shared name, mere numbers for names, or the user, who has
/// `vouched` for them. Throws if neither can.
JointOrder match_joints(const JointNames& wanted, const JointNames& given, bool vouched,
                        const std::string& place);

/// Where a skeleton's joints are in each annotation of a kind.
class JointOrders {
 public:
  JointOrders(const PoseKind& kind, const Skeleton& skeleton, bool vouched, std::string place);

  /// By position if its category does not name all its joints; then null if they are not as many as
  /// the skeleton takes.
  const JointOrder* of(const CocoFile::Annotation& item);

 private:
  const PoseKind& kind_;
  const Skeleton& skeleton_;
  bool vouched_;
  std::string place_;
  JointOrder positions_;
  std::map<std::string, JointOrder> by_category_;
};

}  // namespace common
