#include "common/files/names.hpp"
#include "common/images/image_files.hpp"
#include "common/masks/mask_coding.hpp"
#include "mask_layout.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

namespace fs = common::fs;
using common::Pair;

/// The list of classes of each split that has one.
using Lists = std::map<std::string, fs::path>;

bool say_the_same(const fs::path& first, const fs::path& second) {
  return first == second || common::read_name_list(first) == common::read_name_list(second);
}

class ImageMasks {
 public:
  static bool recognize(const std::string& path) { return has_masks(path); }

  explicit ImageMasks(const tk::Setup& setup)
      : root_(common::data_path(setup.path)), splits_(find_mask_splits(root_)) {
    if (splits_.empty()) {
      throw tk::BadInput(setup.path, ": neither it nor a folder in it has images/ and masks/, or ",
                         "JPEGImages/ and SegmentationClass/");
    }
    for (const auto& [name, split] : splits_)
      setup.describe["splits"][name].set("samples", split.pairs.size());
    const Lists lists = setup.options["by_name"].as<bool>() ? find_lists() : Lists();
    const fs::path first = lists.empty() ? root_ : lists.begin()->second;
    if (std::ranges::all_of(lists,
                            [&](const auto& one) { return say_the_same(first, one.second); })) {
      read_alike(setup, first);
    } else {
      read_by_names(setup, lists);
    }
    setup.describe.set("channels", 3);
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const Pair& pair = splits_.at(split).pairs.at(index);
    common::read_sample_image(sample, pair.image);
    const tk::Tensor mask = codings_.at(split).read(pair.mask);
    const tk::Size size = tk::image_size(sample);
    if (mask.size(1) != size.height || mask.size(2) != size.width) {
      throw tk::BadInput(pair.mask.string(), ": the mask is ", mask.size(2), "x", mask.size(1),
                         ", but its image is ", size.width, "x", size.height);
    }
    sample.set("mask", mask, TK_ROLE_MASK, TK_BATCH_STACK);
    sample.set_text("mask_path", pair.mask);
  }

  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).pairs.at(index).image.lexically_relative(root_).string();
  }

 private:
  Lists find_lists() const {
    Lists lists;
    for (const auto& [name, split] : splits_) {
      std::optional<fs::path> list = list_near(split.masks);
      if (!list) list = list_in(root_);
      if (list) lists[name] = *list;
    }
    return lists;
  }

  /// Of one split, or of all.
  std::vector<fs::path> masks_of(const std::optional<std::string>& only) const {
    std::vector<fs::path> masks;
    for (const auto& [name, split] : splits_) {
      if (only.value_or(name) != name) continue;
      for (const Pair& pair : split.pairs) masks.push_back(pair.mask);
    }
    return masks;
  }

  /// `list` is the list of classes, or the folder that may have one.
  void read_alike(const tk::Setup& setup, const fs::path& list) {
    auto coding = common::MaskCoding::choose(common::MaskHints(setup), list, masks_of({}));
    if (coding.labels) {
      coding.labels->finalize(setup);
    } else if (setup.description["classes"].size() != 1) {
      const auto listed = common::Labels::listed_in(list);
      const bool named = listed && listed->classes.size() == 1;
      setup.describe.set("classes", std::vector{named ? listed->classes[0].name : "foreground"});
    }
    for (const auto& [name, split] : splits_) codings_[name] = coding;
  }

  /// Each split's values mean what its own list says.
  void read_by_names(const tk::Setup& setup, const Lists& lists) {
    std::map<std::string, common::Labels> own;
    for (const auto& [name, split] : splits_) {
      const auto list = lists.find(name);
      const auto labels =
          list == lists.end()
              ? std::nullopt
              : common::MaskCoding::choose(common::MaskHints(setup), list->second, masks_of(name))
                    .labels;
      if (!labels) {
        throw tk::BadInput(
            split.masks.string(), ": the splits' lists of classes differ, so it needs ",
            "its own, of several classes; or make them all like ", lists.begin()->second.string());
      }
      own[name] = *labels;
    }
    // The training split gives the order, and the values that results are written with.
    common::Labels all = own.contains("train") ? own["train"] : own.begin()->second;
    for (const auto& [name, labels] : own) {
      for (const std::string& class_name : labels.names()) {
        if (std::ranges::count(all.classes, class_name, &common::LabelClass::name) == 0)
          all.classes.push_back({class_name, std::nullopt});
      }
    }
    all.finalize(setup);
    for (auto& [name, labels] : own) {
      labels.reorder(all.names());
      codings_[name] = {labels};
    }
  }

  fs::path root_;
  std::map<std::string, MaskSplit> splits_;
  std::map<std::string, common::MaskCoding> codings_;
};

}  // namespace

TK_PLUGIN(tk::dataset<ImageMasks>("image_masks"))
