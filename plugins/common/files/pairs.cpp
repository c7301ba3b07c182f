#include "common/files/pairs.hpp"

#include <algorithm>
#include <set>

#include "toolkit/sdk/context.hpp"

namespace common {
namespace {

using Names = std::vector<std::string>;

void add_by_stem(ByStem& files, const std::string& stem, const fs::path& file) {
  const auto [entry, is_new] = files.emplace(stem, file);
  if (is_new) return;
  throw tk::BadInput(file.string(), ": ", entry->second.filename().string(),
                     " has the same stem, by which files are paired; rename or remove one");
}

std::optional<Pair> as_pair(const fs::path& folder, const Names& mask_names) {
  const auto images = child_folder(folder, "image");
  for (const std::string& name : mask_names) {
    if (const auto masks = child_folder(folder, name); images && masks)
      return Pair{*images, *masks};
  }
  return std::nullopt;
}

/// The pairs that are up to two levels below `root`, or below its own pair, by their relative
/// paths.
std::map<fs::path, Pair> pairs_below(const fs::path& root, const Names& mask_names) {
  std::map<fs::path, Pair> pairs;
  const auto add = [&](const fs::path& folder) {
    const std::optional<Pair> pair = as_pair(folder, mask_names);
    if (pair) pairs[folder.lexically_relative(root)] = *pair;
    return pair.has_value();
  };
  for (const fs::path& folder : folders_in(root)) {
    if (!add(folder)) std::ranges::for_each(folders_in(folder), add);
  }
  if (const std::optional<Pair> own = as_pair(root, mask_names)) {
    for (const fs::path& images : folders_in(own->image)) {
      const fs::path masks = own->mask / images.filename();
      if (fs::is_directory(masks)) pairs.try_emplace(images.filename(), Pair{images, masks});
    }
  }
  return pairs;
}

std::string split_name(const fs::path& folder) {
  std::string name = folder.filename().string();
  if (name == "TrainDataset" || name == "TestDataset") name.resize(name.find("Dataset"));
  return standard_split_name(name);
}

/// `visited` has the canonical paths that are not to be entered, since links may lead in a circle.
void add_label_folders(const fs::path& folder, std::set<fs::path>& visited,
                       std::vector<fs::path>& folders) {
  folders.push_back(folder);
  for (const fs::path& child : folders_in(folder)) {
    if (child.filename() == "overlays" || child.filename() == "probabilities") continue;
    if (visited.insert(fs::weakly_canonical(child)).second)
      add_label_folders(child, visited, folders);
  }
}

}  // namespace

/// A split is named for its folder, or for its whole path if others have that name. The root's own
/// pair is "train", or if that is taken, "all".
std::map<std::string, Pair> find_split_pairs(const fs::path& root, const Names& mask_names) {
  const std::map<fs::path, Pair> pairs = pairs_below(root, mask_names);
  std::map<std::string, int> uses;
  for (const auto& [folder, pair] : pairs) ++uses[split_name(folder)];
  std::map<std::string, Pair> splits;
  for (const auto& [folder, pair] : pairs) {
    splits[uses[split_name(folder)] == 1 ? split_name(folder) : folder.string()] = pair;
  }
  const std::optional<Pair> own = as_pair(root, mask_names);
  if (own && (splits.empty() || !files_in(own->image, "").empty())) {
    splits[uses.contains("train") ? "all" : "train"] = *own;
  }
  return splits;
}

std::string volume_suffix(const fs::path& path) {
  const std::string name = path.filename().string();
  for (const std::string suffix : {".nii.gz", ".nii", ".nrrd", ".nhdr", ".mha", ".mhd", ".npy"}) {
    if (lowercase(name).ends_with(suffix)) return name.substr(name.size() - suffix.size());
  }
  return "";
}

std::string volume_stem(const fs::path& path) {
  const std::string name = path.filename().string();
  constexpr std::string_view kSlicers = ".seg.nrrd";
  if (lowercase(name).ends_with(kSlicers)) return name.substr(0, name.size() - kSlicers.size());
  return name.substr(0, name.size() - volume_suffix(path).size());
}

ByStem images_by_stem(const fs::path& folder) {
  ByStem images;
  for (const fs::path& file : files_in(folder, "")) {
    if (is_image_file(file)) add_by_stem(images, file.stem().string(), file);
  }
  return images;
}

ByStem volumes_by_stem(const fs::path& folder, bool with_series) {
  ByStem volumes;
  for (const fs::path& file : files_in(folder, "")) {
    if (!volume_suffix(file).empty()) add_by_stem(volumes, volume_stem(file), file);
  }
  if (!with_series) return volumes;
  for (const fs::path& series : folders_in(folder))
    add_by_stem(volumes, series.filename().string(), series);
  return volumes;
}

std::optional<fs::path> child_folder(const fs::path& folder, const std::string& name) {
  for (const fs::path& child : folders_in(folder)) {
    const std::string found = lowercase(child.filename().string());
    if (found == name || found == name + "s") return child;
  }
  return std::nullopt;
}

std::vector<Pair> pair_by_stem(const Pair& folders, const ByStem& images, ByStem masks) {
  std::vector<Pair> pairs;
  for (const auto& [stem, image] : images) {
    if (const auto mask = masks.extract(stem)) {
      pairs.push_back({image, mask.mapped()});
    } else {
      tk::report_problem(TK_ERROR, image.string(),
                         folders.mask.string() + " has no mask of this name");
    }
  }
  for (const auto& [stem, mask] : masks) {
    tk::report_problem(TK_ERROR, mask.string(),
                       folders.image.string() + " has no image of this name");
  }
  return pairs;
}

std::vector<fs::path> label_folders(const fs::path& root, const fs::path& other) {
  std::set<fs::path> visited{fs::weakly_canonical(root), fs::weakly_canonical(other)};
  std::vector<fs::path> folders;
  add_label_folders(root, visited, folders);
  return folders;
}

std::vector<ScoredPair> pair_with_predictions(const fs::path& truth, const fs::path& predictions,
                                              const Lister& list, const Lister& list_predictions) {
  std::vector<ScoredPair> pairs;
  size_t unpaired = 0;
  for (const fs::path& folder : label_folders(truth, predictions)) {
    const fs::path counterpart =
        folder == truth ? predictions : predictions / folder.lexically_relative(truth);
    ByStem found = (list_predictions ? list_predictions : list)(counterpart);
    for (const auto& [stem, file] : list(folder)) {
      // Some programs leave the number of the first channel in a result's name.
      const auto prediction = found.extract(found.contains(stem) ? stem : stem + "_0000");
      if (!prediction)
        throw tk::BadInput(counterpart.string(), ": it has no prediction for ", file.string());
      pairs.push_back({file, prediction.mapped()});
    }
    unpaired += found.size();
  }
  if (!pairs.empty() && unpaired > 0)
    tk::log(TK_WARNING, tk::concat(unpaired, " predictions have no truth, and are not scored"));
  return pairs;
}

}  // namespace common
