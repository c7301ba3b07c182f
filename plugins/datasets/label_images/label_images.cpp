#include "common/boxes/objects.hpp"
#include "common/images/image_files.hpp"
#include "common/images/opencv.hpp"
#include "common/instances/object_masks.hpp"
#include "layouts.hpp"
#include "objects.hpp"

namespace label_images {
namespace {

class LabelImages {
 public:
  static bool recognize(const std::string& path) { return is_dataset(path); }

  explicit LabelImages(const tk::Setup& setup)
      : root_(common::data_path(setup.path)), splits_(find_splits(root_)) {
    if (splits_.empty()) {
      throw tk::BadInput(setup.path,
                         ": neither it nor a folder in it has images/ beside instances/, ",
                         "masks/ or labels/, or NAME_masks beside each image NAME");
    }
    const auto classes = setup.description["classes"].list<std::string>();
    if (classes.size() > 1) {
      throw tk::BadInput(setup.path,
                         ": its objects are of one class, and the checkpoint or data.classes has ",
                         classes.size());
    }
    if (classes.empty()) setup.describe.set("classes", std::vector<std::string>{"object"});
    setup.describe.set("channels", 3);
    for (const auto& [split, pairs] : splits_)
      setup.describe["splits"][split].set("samples", pairs.size());
    common::disable_opencv_threads();
  }

  void get(const std::string& split, int64_t index, tk::Record& sample) const {
    const common::Pair& pair = splits_.at(split).at(index);
    const LabelImage labels(pair.mask);
    common::read_sample_image(sample, pair.image);
    if (const tk::Size size = tk::image_size(sample);
        size.height != labels.size.height || size.width != labels.size.width) {
      throw tk::BadInput(pair.mask.string(), ": the label image is ", labels.size.width, "x",
                         labels.size.height, ", but its image is ", size.width, "x", size.height);
    }
    const std::vector<tk::ObjectMask> masks = labels.objects();
    std::vector<common::Object> objects;
    objects.reserve(masks.size());
    for (const tk::ObjectMask& mask : masks)
      objects.push_back({.box = mask.bounds(), .area = static_cast<double>(mask.area())});
    common::write_truth(sample, objects);
    common::write_masks(sample, masks);
    sample.set_text("mask_path", pair.mask);
    sample.set_text("image_id", std::to_string(index + 1));
  }

  std::string name(const std::string& split, int64_t index) const {
    return splits_.at(split).at(index).image.lexically_relative(root_).string();
  }

 private:
  fs::path root_;
  Splits splits_;
};

}  // namespace
}  // namespace label_images

TK_PLUGIN(tk::dataset<label_images::LabelImages>("label_images"))
