// Reads COCO's JSON: an annotation file, or a list of results.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "common/files/files.hpp"
#include "common/instances/outline.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace common {

/// Ids are kept as text, since some tools write strings. A whole number is written as an integer.
struct CocoFile {
  struct Image {
    std::string id;
    std::string file_name;
    double width = 0;
    double height = 0;
  };
  struct Category {
    std::string id;
    std::string name;
    std::vector<std::string> keypoints;
    std::vector<double> limbs;  ///< Pairs of joints, counted from 1.
    std::string parent{};
  };
  struct Annotation {
    std::string image_id;
    std::string category_id;
    std::optional<std::array<double, 4>> bbox;  ///< x, y, width, height; if turned, its hull.
    std::optional<double> area;
    std::optional<double> score;
    bool crowd = false;
    std::vector<double> keypoints;  ///< x, y and visibility of each.
    std::optional<double> keypoint_count;
  };
  /// A result's "file_name" and "category_name"; either may be empty.
  struct Names {
    std::string image;
    std::string category;
  };

  bool is_results = false;                       ///< The file is a bare list of annotations.
  std::vector<Image> images;                     ///< In order of id, each id once.
  std::vector<Category> categories;              ///< The same.
  std::deque<Annotation> annotations;            ///< A vector would copy them all as it grew.
  std::deque<Outline> outlines;                  ///< For each annotation, if they were asked for.
  std::map<size_t, std::string> outline_faults;  ///< Why an annotation's outline is empty.
  std::deque<Names> result_names;                ///< For each result of a bare list.
  std::vector<std::string> result_joints;        ///< The first "keypoint_names" that one has.
};

enum class Outlines : uint8_t { kSkip, kRead };

CocoFile read_coco_file(const fs::path& path, Outlines outlines = Outlines::kSkip);

inline tk::Box box_of(const std::array<double, 4>& bbox) {
  return {bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]};
}

/// Says which annotation of which file.
std::string annotation_place(const fs::path& path, const CocoFile& file, size_t index);

}  // namespace common
