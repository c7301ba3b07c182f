#pragma once

#include <map>

#include "common/boxes/coco_layout.hpp"
#include "common/boxes/yolo_files.hpp"
#include "common/poses/skeleton.hpp"

/// "joint_0" and so on, for labels that name none.
std::vector<std::string> numbered_joints(int64_t count);

/// A YOLO dataset with a kpt_shape, as the files that COCO would have for it. Their boxes and
/// joints are in shares of each image, whose size is not known before it is read.
class YoloPoses {
 public:
  explicit YoloPoses(const tk::Setup& setup);

  /// One for each split, "train" first.
  std::vector<common::CocoSource> sources() const;
  const common::CocoFile& file(const std::string& split) const { return splits_.at(split); }

  /// From the category's names if it has any, and the YAML file's flip_idx.
  common::Skeleton skeleton(const common::CocoFile::Category& category) const;

 private:
  void add_image(const yolo::Image& image, const std::string& id, common::CocoFile& file);

  yolo::Files files_;
  std::map<std::string, common::CocoFile> splits_;
  std::vector<int64_t> mirrored_;  ///< flip_idx; empty if it is not given.
};
