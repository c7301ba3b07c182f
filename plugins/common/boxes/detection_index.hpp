#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/boxes/objects.hpp"
#include "common/files/files.hpp"
#include "common/instances/outline.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace common {

struct IndexedImage {
  fs::path path;
  std::string id;
  double width = 0;  ///< As the annotations give them; 0 if they do not.
  double height = 0;
  bool in_shares = false;  ///< Its labels are in shares of its width and height, not in pixels.
  std::vector<Object> objects{};
  std::vector<Outline> outlines{};  ///< For each object, if the run takes masks.
};

/// Says where something stands in the annotations. Called only if there is a problem.
using Place = std::function<std::string()>;

/// Runs `read`, and returns true. If that throws for bad input, reports it and returns false.
bool report_fault(const Place& place, const std::function<void()>& read);

/// The part that datasets of boxes share: classes, checks of each box, and loading. A format
/// derives from it, adds what its files hold, and calls `describe`.
class DetectionIndex {
 public:
  void get(const std::string& split, int64_t index, tk::Record& sample) const;
  std::string name(const std::string& split, int64_t index) const;

 protected:
  using Place = common::Place;
  using ImagePointer = std::shared_ptr<IndexedImage>;
  using Stems = std::vector<std::pair<std::string, ImagePointer>>;

  /// Samples are named by their path below `root`. If the description has classes already, those
  /// are the only ones. The manifest must declare the option "overhang".
  DetectionIndex(const tk::Setup& setup, fs::path root);

  /// Null, with a problem reported, if the file does not exist.
  ImagePointer make_image(IndexedImage image, const Place& place);
  void add_to_split(const std::string& split, const ImagePointer& image);

  void add_class(const std::string& name);
  /// Checks the box, clips it to the image, and adds it unless it is unusable.
  void add_object(IndexedImage& image, const std::string& class_name, Object object,
                  const Place& place, Outline outline = {});
  bool wants_outlines() const { return !masks_wanted_.empty(); }

  /// Puts the classes that were found in that order; fixed ones stay as they are.
  void sort_classes(const std::function<bool(const std::string&, const std::string&)>& before);
  const std::vector<std::string>& classes() const { return classes_; }
  const std::map<std::string, std::vector<ImagePointer>>& splits() const { return splits_; }

  /// An image's id is its stem if that is a number and still free, and otherwise the next that is.
  static void assign_ids(const Stems& stems);
  /// Warns of the images that lie beside the dataset's own, but are not part of it.
  void warn_of_unlisted() const;
  /// Also settles whether the samples have masks.
  void describe(const tk::Setup& setup);

 private:
  bool fit(tk::Box& box, double width, double height, bool in_shares, const Place& place) const;
  bool has_outlines() const;

  fs::path root_;
  std::string masks_wanted_;  ///< The description's "object_masks".
  bool gives_masks_ = false;
  double overhang_;
  std::vector<std::string> classes_;
  std::map<std::string, int64_t> labels_;  ///< By the composed names.
  bool classes_fixed_;
  std::set<std::string> unknown_classes_;
  std::vector<ImagePointer> images_;
  std::map<std::string, std::vector<ImagePointer>> splits_;
};

}  // namespace common
