#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/poses/skeleton.hpp"
#include "object_writer.hpp"

namespace object_files {

/// The inputs, with their predictions as annotations, in the layout of CVAT's "COCO 1.0", or for
/// poses of its "COCO Keypoints 1.0".
class CocoDatasetWriter : public ObjectWriter {
 public:
  explicit CocoDatasetWriter(const tk::Setup& setup);
  void write(const tk::Record& source, const tk::Record& prediction);
  void finish() const;

 private:
  /// Returns its name below the folder of images.
  std::string add_image(const tk::Record& source) const;
  /// Of the latest image. `more` has further fields.
  void add_annotation(const common::Object& object, std::optional<int64_t> track,
                      const nlohmann::ordered_json& more);
  void add_poses(const tk::Record& prediction);

  std::optional<common::Skeleton> skeleton_;
  // Each is the text of a list's items.
  std::string images_, annotations_;
  int64_t image_count_ = 0, annotation_count_ = 0;
};

}  // namespace object_files
