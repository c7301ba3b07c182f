// Folders of images and of their labels, whose files are paired by stem.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/files.hpp"

namespace common {

using ByStem = std::map<std::string, fs::path>;

/// The suffix of a volume's format, such as ".nii.gz", as the file spells it; or "".
std::string volume_suffix(const fs::path& path);
/// A volume's name without that suffix.
std::string volume_stem(const fs::path& path);

/// The images in a folder. Throws if two have one stem.
ByStem images_by_stem(const fs::path& folder);
/// The same for volumes; if `with_series`, each folder in it counts as one.
ByStem volumes_by_stem(const fs::path& folder, bool with_series = false);

/// The child of `folder` that is called `name` or its plural, in any letter case.
std::optional<fs::path> child_folder(const fs::path& folder, const std::string& name);

/// An image and its mask, or the folders of these.
struct Pair {
  fs::path image;
  fs::path mask;
};

/// A file without its partner is reported as a problem, and left out.
std::vector<Pair> pair_by_stem(const Pair& folders, const ByStem& images, ByStem masks);

/// The splits below `root`, in any of the layouts that docs/datasets.md gives for image_masks. The
/// folder of masks may have any of the `mask_names`.
std::map<std::string, Pair> find_split_pairs(const fs::path& root,
                                             const std::vector<std::string>& mask_names);

}  // namespace common
