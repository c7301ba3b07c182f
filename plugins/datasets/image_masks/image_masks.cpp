#include "common/geometry.hpp"
#include "common/masks.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;

/// An image and its mask, or the folders of these.
struct Pair {
  fs::path image;
  fs::path mask;
};

std::optional<Pair> as_pair(const fs::path& folder) {
  const auto images = common::child_folder(folder, "image");
  const auto masks = common::child_folder(folder, "mask");
  return images && masks ? std::optional<Pair>({*images, *masks}) : std::nullopt;
}

/// The pairs that are up to two levels below `root`, or below its own pair, by their relative
/// paths.
std::map<fs::path, Pair> pairs_below(const fs::path& root) {
  std::map<fs::path, Pair> pairs;
  const auto add = [&](const fs::path& folder) {
    const std::optional<Pair> pair = as_pair(folder);
    if (pair) pairs[folder.lexically_relative(root)] = *pair;
    return pair.has_value();
  };
  for (const fs::path& folder : common::folders_in(root)) {
    if (!add(folder)) std::ranges::for_each(common::folders_in(folder), add);
  }
  if (const std::optional<Pair> own = as_pair(root)) {
    for (const fs::path& images : common::folders_in(own->image)) {
      const fs::path masks = own->mask / images.filename();
      if (fs::is_directory(masks)) pairs.try_emplace(images.filename(), Pair{images, masks});
    }
  }
  return pairs;
}

std::string split_name(const fs::path& folder) {
  std::string name = folder.filename().string();
  if (name == "TrainDataset" || name == "TestDataset") name.resize(name.find("Dataset"));
  return common::standard_split_name(name);
}

/// A split is named for its folder, or for its whole path if others have that name. The root's own
/// pair is "train", or if that is taken, "all".
std::map<std::string, Pair> find_splits(const fs::path& root) {
  const std::map<fs::path, Pair> pairs = pairs_below(root);
  std::map<std::string, int> uses;
  for (const auto& [folder, pair] : pairs) ++uses[split_name(folder)];
  std::map<std::string, Pair> splits;
  for (const auto& [folder, pair] : pairs) {
    splits[uses[split_name(folder)] == 1 ? split_name(folder) : folder.string()] = pair;
  }
  const std::optional<Pair> own = as_pair(root);
  if (own && (splits.empty() || !common::files_in(own->image, "").empty())) {
    splits[uses.contains("train") ? "all" : "train"] = *own;
  }
  return splits;
}

std::vector<Pair> pair_by_stem(const Pair& folders) {
  std::map<std::string, fs::path> masks = common::images_by_stem(folders.mask);
  std::vector<Pair> pairs;
  for (const auto& [stem, image] : common::images_by_stem(folders.image)) {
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

class ImageMasks {
 public:
  static bool recognize(const std::string& path) { return !find_splits(path).empty(); }

  explicit ImageMasks(const tk::Setup& setup)
      : root_(setup.path), threshold_(common::mask_threshold(setup.options)) {
    if (root_.empty()) throw tk::BadInput("this dataset format reads files; pass --data PATH");
    for (const auto& [split, folders] : find_splits(root_)) {
      splits_[split] = pair_by_stem(folders);
      setup.describe["splits"][split].set("samples", splits_[split].size());
    }
    if (splits_.empty())
      throw tk::BadInput(setup.path, ": neither it nor a folder in it has images/ and masks/");
    if (setup.description["classes"].size() != 1)
      setup.describe.set("classes", std::vector{"foreground"});
    setup.describe.set("channels", 3);
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const Pair& pair = splits_.at(split).at(index);
    sample.read(pair.image);
    const tk::Tensor mask = common::read_binary_mask(pair.mask, threshold_);
    const common::Size size = common::image_size(sample);
    if (mask.size(1) != size.height || mask.size(2) != size.width) {
      throw tk::BadInput(pair.mask.string(), ": the mask is ", mask.size(2), "x", mask.size(1),
                         ", but its image is ", size.width, "x", size.height);
    }
    sample.set("mask", mask, TK_ROLE_MASK, TK_BATCH_STACK);
    sample.set_text("mask_path", pair.mask);
  }

  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).at(index).image.lexically_relative(root_).string();
  }

 private:
  fs::path root_;
  std::optional<int> threshold_;
  std::map<std::string, std::vector<Pair>> splits_;
};

}  // namespace

TK_PLUGIN(tk::dataset<ImageMasks>("image_masks"))
