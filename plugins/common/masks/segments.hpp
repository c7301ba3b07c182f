// Label files that name their own values, as 3D Slicer's segmentations do.
#pragma once

#include "common/masks/labels.hpp"

namespace common {

struct Segment {
  std::string name;
  int64_t layer = 0;  ///< The channel that holds it.
  int64_t value = 1;
};

/// As programs name what their user has not, such as "Segment_2".
bool is_mere_number(const std::string& name);
/// Unless it stands for the background, or for what is ignored.
bool is_class_name(const std::string& name);
/// From 1; 0 if there is none. Letter case is ignored, and spaces, hyphens and underscores are
/// alike.
size_t class_named(const std::vector<LabelClass>& classes, const std::string& name);

/// What a mask holds for one of a file's segments, by the rules of `mask_by_names`; none if that
/// cannot be told.
std::optional<size_t> meaning_of(const Segment& segment, const std::vector<Segment>& segments,
                                 const Labels& labels,
                                 Labels::Unknown unknown = Labels::Unknown::kRefuse);

/// As a record's text "segments".
std::string segments_text(const std::vector<Segment>& segments);
std::vector<Segment> segments_of(const tk::Record& file);

/// A component's option "segment_names", which is on unless it is turned off.
inline bool segment_names_option(const tk::Node& options) {
  return !options["segment_names"] || options["segment_names"].as<bool>();
}

/// Joins masks of one layer, using further layers only where their classes overlap.
class MaskLayers {
 public:
  explicit MaskLayers(const tk::Shape& shape) : layers_{tk::Tensor::create<uint8_t>(shape)} {}

  /// Its classes count from `offset`.
  void add(const tk::Tensor& mask, uint8_t offset = 0);
  void add_voxel(size_t voxel, uint8_t id);
  tk::Tensor joined() const;

 private:
  std::vector<tk::Values<uint8_t>> layers_;
};

/// `Labels::to_mask` for the `values` that were read as `file`, perhaps on another grid. A segment
/// is of the class of its name. Its value counts only where it or that value's class has a mere
/// number for a name, or where what is unknown is not refused.
tk::Tensor mask_by_names(const Labels& labels, const tk::Record& file, const tk::Tensor& values,
                         Labels::Unknown unknown = Labels::Unknown::kRefuse);

/// Finds the classes of label files, from their segments' names and their other values.
class LabelSurvey {
 public:
  explicit LabelSurvey(bool segment_names) : segment_names_(segment_names) {}

  void add(const fs::path& file);
  bool empty() const { return named_.empty() && unnamed_.empty(); }

  /// The arguments are those of `Labels::of_values`.
  Labels labels(std::vector<std::string> names, std::optional<int64_t> ignore,
                const std::string& place) const;

 private:
  void add_named(const Segment& segment, const fs::path& file);

  bool segment_names_;
  std::vector<LabelClass> named_;  ///< In the order, and with the values, of their first files.
  std::set<int64_t> unnamed_;
  fs::path renumbered_;  ///< The first file that gives a name, or a value, another meaning.
};

}  // namespace common
