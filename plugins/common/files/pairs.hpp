// Folders of images and of their labels, whose files are paired by stem.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/files/files.hpp"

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

/// A file of true labels, and the result for the same input.
struct ScoredPair {
  fs::path truth;
  fs::path prediction;
};

/// The files in a folder that count, as `images_by_stem` gives them.
using Lister = std::function<ByStem(const fs::path& folder)>;

/// `root` and the folders below it, without `other` and the folders of drawings and probabilities
/// that lie beside results.
std::vector<fs::path> label_folders(const fs::path& root, const fs::path& other);

/// Pairs files by their paths below the two folders, whatever their suffixes. Throws if a
/// prediction is missing, and warns of those that have no truth. Without
/// `list_predictions`, `list` serves for both.
std::vector<ScoredPair> pair_with_predictions(const fs::path& truth, const fs::path& predictions,
                                              const Lister& list,
                                              const Lister& list_predictions = {});

/// The splits below `root`, in any of the layouts that docs/datasets.md gives for image_masks. The
/// folder of masks may have any of the `mask_names`.
std::map<std::string, Pair> find_split_pairs(const fs::path& root,
                                             const std::vector<std::string>& mask_names);

}  // namespace common
