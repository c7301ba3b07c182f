#include "annotation_files.hpp"

#include <algorithm>

namespace {

namespace fs = common::fs;
using common::CocoSource;

std::vector<CocoSource> choose_sources(const tk::Setup& setup) {
  const fs::path root = common::coco_root(setup.path);
  const auto files = setup.options["train_annotations"].list<std::string>();
  const auto folders = setup.options["train_images"].list<std::string>();
  if (files.empty() && !setup.options["val_annotations"]) {
    std::vector<CocoSource> own = common::find_coco_sources(setup.path, kPrefix);
    // Some tools put the keypoints among the boxes.
    return own.empty() ? common::find_coco_sources(setup.path, "instances_") : own;
  }
  if (files.size() != folders.size())
    throw tk::BadInput("dataset.train_images needs a folder for each of dataset.train_annotations");
  std::vector<CocoSource> sources;
  sources.reserve(files.size() + 1);
  for (size_t i = 0; i < files.size(); ++i)
    sources.push_back({"train", root / files[i], {root / folders[i]}});
  if (const tk::Node val = setup.options["val_annotations"]) {
    const tk::Node folder = setup.options["val_images"];
    sources.push_back(
        {"val", root / val.as<std::string>(), {folder ? root / folder.as<std::string>() : root}});
  }
  // The names may be those of other data, which a checkpoint was trained on.
  const auto exists = [](const CocoSource& source) { return fs::exists(source.annotations); };
  std::vector<CocoSource> found = common::find_coco_sources(setup.path, kPrefix);
  return std::ranges::none_of(sources, exists) && !found.empty() ? found : sources;
}

}  // namespace

std::vector<CocoSource> present_sources(const tk::Setup& setup) {
  std::vector<CocoSource> sources = choose_sources(setup);
  const auto has_images = [](const CocoSource& source) {
    return std::ranges::any_of(source.image_folders, [&](const fs::path& folder) {
      // A folder of other splits' folders does not count.
      return std::ranges::any_of(common::files_in(folder, ""), common::is_image_file) ||
             (folder == source.image_folders[0] && fs::exists(folder));
    });
  };
  const auto absent = std::ranges::find_if(sources, [&](const CocoSource& source) {
    return source.split == "train" && !(fs::exists(source.annotations) && has_images(source));
  });
  if (absent == sources.end() || sources.back().split == "train") return sources;
  tk::log(TK_WARNING, absent->annotations.string() +
                          " or its folder of images does not exist, so there is no split 'train'");
  std::erase_if(sources, [](const CocoSource& source) { return source.split == "train"; });
  return sources;
}
