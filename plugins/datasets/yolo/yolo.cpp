#include <unordered_map>

#include "common/boxes/detection_index.hpp"
#include "common/boxes/yolo_files.hpp"

namespace {

namespace fs = common::fs;

class Yolo : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) { return yolo::is_dataset(path); }

  explicit Yolo(const tk::Setup& setup)
      : DetectionIndex(setup, fs::is_directory(setup.path) ? fs::path(setup.path)
                                                           : fs::path(setup.path).parent_path()) {
    yolo::Files files(setup);
    add_new_classes(files);
    for (const auto& [split, images] : files.splits()) {
      add_to_split(split, nullptr);
      for (const yolo::Image& image : images) add_to_split(split, image_of(image, files));
    }
    files.finish(setup);
    warn_of_unlisted();
    assign_ids(stems_);
    describe(setup);
    if (files.layout().keypoints.joints > 0) setup.describe.set("unread_labels", "keypoints");
  }

 private:
  void add_new_classes(const yolo::Files& files) {
    for (; classes_added_ < files.classes().size(); ++classes_added_)
      add_class(files.classes()[classes_added_]);
  }

  /// Splits may overlap, so each file is read once.
  ImagePointer image_of(const yolo::Image& listed, yolo::Files& files) {
    const auto [entry, is_new] = by_path_.try_emplace(listed.path);
    if (!is_new) return entry->second;
    ImagePointer image = make_image({.path = listed.path, .id = "", .in_shares = true},
                                    [&] { return listed.path.string(); });
    const auto add = [&](const yolo::Line& line, const Place& place) {
      add_new_classes(files);
      common::Outline outline;
      if (wants_outlines()) outline.add({line.outline.begin(), line.outline.end()});
      add_object(*image, line.class_name, {.box = line.box}, place, std::move(outline));
    };
    if (image && !files.read(listed, add)) image = nullptr;
    stems_.emplace_back(listed.path.stem(), image);
    return entry->second = image;
  }

  size_t classes_added_ = 0;
  std::unordered_map<std::string, ImagePointer> by_path_;
  Stems stems_;
};

}  // namespace

TK_PLUGIN(tk::dataset<Yolo>("yolo"))
