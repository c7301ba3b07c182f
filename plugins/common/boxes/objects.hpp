// A record's boxes and the fields beside them, as plain structs. docs/records.md has the fields.
#pragma once

#include <string>
#include <vector>

#include "toolkit/sdk/geometry.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace common {

struct Object {
  tk::Box box;
  int64_t label = 0;
  double score = 1;
  double area = 0;  ///< Which size it is scored as; in COCO, its mask's area.
  bool crowd = false;
  bool difficult = false;

  /// Neither trained on nor required of a detector.
  bool ignored() const { return crowd || difficult; }
};

/// Needs "boxes" and "labels"; the other fields are optional.
std::vector<Object> read_objects(const tk::Record& record);

/// Sets "boxes", "labels", "areas", "crowd" and "difficult".
void write_truth(tk::Record& record, const std::vector<Object>& objects);
/// Sets "boxes", "labels" and "scores".
void write_detections(tk::Record& record, const std::vector<Object>& objects);

inline tk::Box whole_image(tk::Size size) {
  return {0, 0, static_cast<double>(size.width), static_cast<double>(size.height)};
}

/// The part of a sample that shows its source: all of it, unless it was letterboxed.
tk::Box visible_area(const tk::Record& sample);

/// The description's class names. Throws if it has none.
std::vector<std::string> class_names(const tk::Node& description);

/// Which classes a codec reports, by its option "classes".
std::vector<bool> wanted_classes(const tk::Setup& setup);

/// Throws unless every label is that of one of `classes` classes.
void require_labels_below(const std::vector<Object>& objects, size_t classes);

}  // namespace common
