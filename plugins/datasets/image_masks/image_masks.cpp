#include "common/geometry.hpp"
#include "common/image_files.hpp"
#include "common/mask_coding.hpp"
#include "common/pairs.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;
using common::Pair;

std::map<std::string, Pair> find_splits(const fs::path& root) {
  std::map<std::string, Pair> splits = common::find_split_pairs(root, {"mask"});
  std::erase_if(splits, [](const auto& split) {
    return !common::volumes_by_stem(split.second.mask).empty() &&
           common::images_by_stem(split.second.mask).empty();
  });
  return splits;
}

common::ByStem images_or_arrays(const fs::path& folder) {
  common::ByStem images = common::images_by_stem(folder);
  if (!images.empty()) return images;
  for (const fs::path& array : common::files_in(folder, ".npy")) images[array.stem()] = array;
  return images;
}

class ImageMasks {
 public:
  static bool recognize(const std::string& path) { return !find_splits(path).empty(); }

  explicit ImageMasks(const tk::Setup& setup) : root_(common::data_path(setup.path)) {
    std::vector<fs::path> masks;
    for (const auto& [split, folders] : find_splits(root_)) {
      splits_[split] = pair_by_stem(folders, images_or_arrays(folders.image),
                                    common::images_by_stem(folders.mask));
      setup.describe["splits"][split].set("samples", splits_[split].size());
      for (const Pair& pair : splits_[split]) masks.push_back(pair.mask);
    }
    if (splits_.empty())
      throw tk::BadInput(setup.path, ": neither it nor a folder in it has images/ and masks/");
    coding_ = common::MaskCoding::choose(common::MaskHints(setup), root_, masks);
    if (coding_.labels) {
      coding_.labels->settle(setup);
    } else if (setup.description["classes"].size() != 1) {
      const auto listed = common::Labels::listed_in(root_);
      const bool named = listed && listed->classes.size() == 1;
      setup.describe.set("classes", std::vector{named ? listed->classes[0].name : "foreground"});
    }
    setup.describe.set("channels", 3);
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const Pair& pair = splits_.at(split).at(index);
    common::read_sample_image(sample, pair.image);
    const tk::Tensor mask = coding_.read(pair.mask);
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
  common::MaskCoding coding_;
  std::map<std::string, std::vector<Pair>> splits_;
};

}  // namespace

TK_PLUGIN(tk::dataset<ImageMasks>("image_masks"))
