// A YOLO dataset's images and the lines of their label files, for boxes and for poses.
#pragma once

#include <functional>
#include <unordered_map>

#include "common/boxes/detection_index.hpp"
#include "common/boxes/yolo_classes.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace yolo {

struct Image {
  fs::path path;
  std::optional<fs::path> labels;
};

/// One object, in shares of its image's width and height.
struct Line {
  const std::string& class_name;
  tk::Box box;
  std::span<const double> keypoints;  ///< As Layout::keypoints says; empty if the line has none.
  std::span<const double> outline;    ///< x and y of each point; empty for a box.
};

class Files {
 public:
  /// Lists the images. The manifest must declare the option "by_name".
  explicit Files(const tk::Setup& setup);

  const Layout& layout() const { return layout_; }
  const std::vector<std::string>& classes() const { return classes_.all(); }
  /// Without the splits that have no labels, which are reported.
  const std::map<std::string, std::vector<Image>>& splits() const { return splits_; }

  /// Hands over each sound line, and reports the others, as it does bad input that `take` throws.
  /// False if the image's objects cannot be known.
  bool read(const Image& image, const std::function<void(const Line&, const common::Place&)>& take);

  /// After all are read: reports the label files that no image had, and declares the sources.
  void finish(const tk::Setup& setup) const;

 private:
  void report_orphans(const fs::path& source) const;

  Layout layout_;
  std::map<std::string, std::vector<Image>> splits_;
  Classes classes_;
  std::unordered_map<std::string, fs::path> owners_;  ///< Each label file's image.
};

}  // namespace yolo
