#pragma once

#include "common/boxes/objects.hpp"
#include "common/images/picture.hpp"
#include "common/instances/object_masks.hpp"
#include "common/tracks/sequences.hpp"

namespace object_files {

namespace fs = common::fs;

struct Found {
  common::Object object;
  tk::ObjectMask mask;
  std::optional<int64_t> track;
};

/// What the writers of a file for each image or object share.
class ObjectWriter {
 public:
  explicit ObjectWriter(const tk::Setup& setup)
      : folder_(setup.path),
        names_(setup.description["classes"].list<std::string>()),
        score_threshold_(setup.options["score_threshold"].as<double>()) {
    common::disable_opencv_threads();
  }

 protected:
  /// What scores high enough and lies in the image, from the best, and cut to the image.
  std::vector<Found> found_in(const tk::Record& source, const tk::Record& prediction) const {
    if (!prediction.has("boxes") || !prediction.has("labels"))
      throw tk::BadInput("it writes objects' boxes or outlines, and this network predicts none");
    const tk::Size size = tk::image_size(source);
    const tk::Box image = common::whole_image(size);
    std::vector<common::Object> objects = common::read_objects(prediction);
    common::require_labels_below(objects, names_.size());
    const std::vector<tk::ObjectMask> masks = common::masks_of(prediction, std::ssize(objects));
    const std::vector<int64_t> tracks = common::track_ids_of(prediction);
    std::vector<Found> found;
    for (size_t i = 0; i < objects.size(); ++i) {
      objects[i].box = intersection(objects[i].box, image);
      if (objects[i].score <= score_threshold_ || objects[i].box.empty()) continue;
      found.push_back({objects[i], masks[i].clipped(image),
                       tracks.empty() ? std::nullopt : std::optional(tracks[i])});
    }
    std::ranges::stable_sort(found, std::greater(),
                             [](const Found& one) { return one.object.score; });
    return found;
  }

  const fs::path& folder() const { return folder_; }
  const std::vector<std::string>& names() const { return names_; }

 private:
  fs::path folder_;
  std::vector<std::string> names_;
  double score_threshold_;
};

/// The whole pixels that a box touches.
inline cv::Rect pixels_of(const tk::Box& box) {
  return {cv::Point(cvFloor(box.x0), cvFloor(box.y0)), cv::Point(cvCeil(box.x1), cvCeil(box.y1))};
}

}  // namespace object_files
