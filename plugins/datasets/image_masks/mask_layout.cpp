#include "mask_layout.hpp"

#include <algorithm>
#include <set>

#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "toolkit/sdk/context.hpp"

namespace fs = common::fs;

namespace {

using common::Pair;
using Folders = std::map<std::string, Pair>;
using Splits = std::map<std::string, MaskSplit>;

Folders plain_folders(const fs::path& root) {
  Folders splits = common::find_split_pairs(root, {"mask"});
  std::erase_if(splits, [](const auto& split) {
    return !common::volumes_by_stem(split.second.mask).empty() &&
           common::images_by_stem(split.second.mask).empty();
  });
  return splits;
}

std::optional<Pair> as_voc(const fs::path& folder) {
  // labelme once kept arrays in the second, and the images in the first.
  for (const char* name : {"SegmentationClassPNG", "SegmentationClass"}) {
    if (fs::is_directory(folder / "JPEGImages") && fs::is_directory(folder / name))
      return Pair{folder / "JPEGImages", folder / name};
  }
  return std::nullopt;
}

Folders voc_folders(const fs::path& root) {
  if (const std::optional<Pair> own = as_voc(root)) return {{"train", *own}};
  Folders splits;
  for (const auto& [split, folder] : common::split_folders(root)) {
    if (const std::optional<Pair> pair = as_voc(folder)) splits[split] = *pair;
  }
  return splits;
}

common::ByStem images_or_arrays(const fs::path& folder) {
  common::ByStem images = common::images_by_stem(folder);
  if (!images.empty()) return images;
  for (const fs::path& array : common::files_in(folder, ".npy")) images[array.stem()] = array;
  return images;
}

/// By their paths below the folder, without the suffix.
common::ByStem images_below(const fs::path& folder) {
  common::ByStem images = common::images_by_stem(folder);
  for (const fs::path& child : common::folders_in(folder)) {
    if (fs::is_symlink(child)) continue;
    for (const auto& [stem, file] : images_below(child)) images[child.filename() / stem] = file;
  }
  return images;
}

common::ByStem by_composed_stem(const fs::path& folder) {
  common::ByStem files;
  for (const auto& [stem, file] : images_below(folder)) files[common::composed(stem)] = file;
  return files;
}

/// VOC has masks for only some of its images, which ImageSets/Segmentation lists.
Splits listed_splits(const std::vector<fs::path>& lists, const Pair& folders) {
  const common::ByStem images = by_composed_stem(folders.image);
  const common::ByStem masks = by_composed_stem(folders.mask);
  common::ByStem unlisted = masks;
  Splits splits;
  for (const fs::path& list : lists) {
    const std::string name = common::standard_split_name(list.stem());
    // CVAT calls a lone one "default".
    const bool is_all = lists.size() == 1 && name != "val" && name != "test";
    MaskSplit& split = splits[is_all ? "train" : name] = {{}, folders.mask};
    std::set<std::string> seen;
    for (const std::string& line : common::read_name_list(list)) {
      fs::path stem = common::portable_path(common::composed(line));
      if (!images.contains(stem) && common::is_image_file(stem)) stem = stem.stem();
      if (!seen.insert(stem).second) continue;
      unlisted.erase(stem);
      if (images.contains(stem) && masks.contains(stem)) {
        split.pairs.push_back({images.at(stem), masks.at(stem)});
        continue;
      }
      // The masks of a test set are seldom published.
      tk::report_problem(name == "test" ? TK_WARNING : TK_ERROR, list,
                         tk::concat((images.contains(stem) ? folders.mask : folders.image).string(),
                                    " has no file for '", line, "'"));
    }
  }
  if (!unlisted.empty()) {
    tk::report_problem(TK_WARNING, folders.mask,
                       tk::concat(unlisted.size(), " masks, such as ", unlisted.begin()->first,
                                  ", are in no list in ImageSets/Segmentation, and are not used"));
  }
  return splits;
}

}  // namespace

bool has_masks(const fs::path& root) {
  if (!plain_folders(root).empty()) return true;
  const Folders folders = voc_folders(root);
  return !folders.empty() && !fs::exists(root / "annotations.json") &&
         std::ranges::all_of(folders, [](const auto& split) {
           return common::files_in(split.second.mask.parent_path() / "Annotations", ".xml").empty();
         });
}

Splits find_mask_splits(const fs::path& root) {
  Folders found = plain_folders(root);
  if (found.empty()) {
    const auto lists = common::files_in(root / "ImageSets" / "Segmentation", ".txt");
    if (const auto own = as_voc(root); own && !lists.empty()) return listed_splits(lists, *own);
    found = voc_folders(root);
  }
  Splits splits;
  for (const auto& [split, folders] : found) {
    splits[split] = {pair_by_stem(folders, images_or_arrays(folders.image),
                                  common::images_by_stem(folders.mask)),
                     folders.mask};
  }
  for (const auto& [split, folder] : common::split_image_folders(root)) {
    if (splits.contains(split)) continue;
    tk::report_problem(TK_WARNING, folder,
                       "it has no folder of masks, so there is no split '" + split + "'");
  }
  return splits;
}

std::optional<fs::path> list_in(const fs::path& folder) {
  for (const char* name : {"labelmap.txt", "classes.txt", "class_names.txt"}) {
    if (auto file = common::find_file(folder, name)) return file;
  }
  return std::nullopt;
}

std::optional<fs::path> list_near(const fs::path& masks) {
  const std::optional<fs::path> own = list_in(masks);
  return own ? own : list_in(masks.parent_path());
}
