#include "common/files/pairs.hpp"
#include "common/masks/mask_coding.hpp"
#include "common/volumes/case_table.hpp"
#include "common/volumes/volume_dataset.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;

std::map<std::string, common::Pair> find_splits(const fs::path& root) {
  auto splits = common::find_split_pairs(root, {"label", "mask"});
  std::erase_if(splits, [](const auto& split) {
    return common::volumes_by_stem(split.second.mask).empty() ||
           !common::images_by_stem(split.second.mask).empty();
  });
  return splits;
}

class VolumeMasks : public common::VolumeDataset {
 public:
  static bool recognize(const std::string& path) {
    return !find_splits(path).empty() && !common::has_case_table(common::dataset_json_in(path));
  }

  explicit VolumeMasks(const tk::Setup& setup) : VolumeDataset(setup) {
    common::VolumeSplits splits;
    std::vector<fs::path> label_files;
    for (const auto& [split, folders] : find_splits(setup.path)) {
      for (const auto& [image, labels] :
           pair_by_stem(folders, common::volumes_by_stem(folders.image, true),
                        common::volumes_by_stem(folders.mask))) {
        splits[split].push_back(
            {image.lexically_relative(setup.path), common::volume_stem(labels), {image}, labels});
        label_files.push_back(labels);
      }
    }
    if (splits.empty()) {
      throw tk::BadInput(setup.path,
                         ": no volume or folder in an images/ has a volume of its name in labels/");
    }
    index(setup, splits, volume_labels(common::MaskHints(setup), setup.path, label_files));
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<VolumeMasks>("volume_masks"))
