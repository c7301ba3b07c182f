#include "layouts.hpp"

#include "common/files/names.hpp"
#include "objects.hpp"

namespace label_images {
namespace {

using common::ByStem;
using common::Pair;
using Folders = std::map<std::string, Pair>;

constexpr std::string_view kMaskEnding = "_masks";
constexpr std::string_view kImageEnding = "_img";

Folders with_label_images(const fs::path& root, const std::string& name) {
  Folders splits = common::find_split_pairs(root, {name});
  std::erase_if(splits, [](const auto& split) {
    return std::ranges::none_of(
        common::file_names_in(split.second.mask),
        [](const std::string& file) { return common::is_image_file(file); });
  });
  return splits;
}

/// Folders that may as well hold masks of classes.
Folders doubtful_folders(const fs::path& root) {
  const Folders masks = with_label_images(root, "mask");
  return masks.empty() ? with_label_images(root, "label") : masks;
}

/// The folders in which label images lie beside their images.
std::map<std::string, fs::path> mixed_folders(const fs::path& root) {
  std::map<std::string, fs::path> splits = common::split_folders(root);
  if (splits.empty()) splits["train"] = root;
  std::erase_if(splits, [](const auto& split) {
    return std::ranges::none_of(common::file_names_in(split.second), [](const fs::path& file) {
      return file.stem().string().ends_with(kMaskEnding) && common::is_image_file(file);
    });
  });
  return splits;
}

std::vector<Pair> pairs_in(const fs::path& folder) {
  ByStem images;
  ByStem labels;
  for (auto [stem, file] : common::images_by_stem(folder)) {
    std::string_view name = stem;
    // Cellpose leaves these beside the images that it has trained on.
    if (name.ends_with("_flows")) continue;
    const bool is_labels = name.ends_with(kMaskEnding);
    if (is_labels) name.remove_suffix(kMaskEnding.size());
    if (name.ends_with(kImageEnding)) name.remove_suffix(kImageEnding.size());
    if (!(is_labels ? labels : images).try_emplace(std::string(name), file).second)
      throw tk::BadInput(file.string(), ": another file in its folder is also for '", name, "'");
  }
  return common::pair_by_stem({folder, folder}, images, labels);
}

bool lists_classes(const fs::path& folder) {
  return common::find_file(folder, "labelmap.txt") || common::find_file(folder, "classes.txt") ||
         common::find_file(folder, "class_names.txt");
}

/// Annotation files know the objects' classes, which label images beside them would lose.
bool has_annotations(const fs::path& folder) {
  return common::child_folder(folder, "annotation") ||
         std::ranges::any_of(std::array{"data.yaml", "dataset.yaml", "result.json",
                                        "annotations.json", "_annotations.coco.json"},
                             [&](const char* name) { return fs::exists(folder / name); });
}

}  // namespace

bool is_dataset(const fs::path& root) {
  if (!fs::is_directory(root) || has_annotations(root) || has_annotations(root / "train"))
    return false;
  if (!with_label_images(root, "instance").empty() || !mixed_folders(root).empty()) return true;
  std::vector<fs::path> files;
  for (const auto& [split, folders] : doubtful_folders(root)) {
    if (lists_classes(root) || lists_classes(folders.mask) ||
        lists_classes(folders.mask.parent_path()))
      return false;
    std::ranges::copy_if(common::files_in(folders.mask, ""), std::back_inserter(files),
                         common::is_image_file);
  }
  return values_are_objects(files);
}

Splits find_splits(const fs::path& root) {
  Splits splits;
  Folders found = with_label_images(root, "instance");
  if (found.empty()) {
    for (const auto& [split, folder] : mixed_folders(root)) splits[split] = pairs_in(folder);
    if (splits.empty()) found = doubtful_folders(root);
  }
  for (const auto& [split, folders] : found) {
    splits[split] = common::pair_by_stem(folders, common::images_by_stem(folders.image),
                                         common::images_by_stem(folders.mask));
  }
  return splits;
}

}  // namespace label_images
