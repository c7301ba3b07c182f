#include "common/instances/object_masks.hpp"
#include "common/synthetic/synthetic.hpp"

namespace {

constexpr double kMostOverlap = 0.5;

class SyntheticInstances : public common::SyntheticDataset {
 public:
  explicit SyntheticInstances(const tk::Setup& setup)
      : SyntheticDataset(setup, {"ellipse", "rectangle", "triangle"}) {}

  void get(const std::string& /*split*/, int64_t index, tk::Record& sample) const {
    common::Scene scene = draw(kMostOverlap);
    std::vector<int64_t> visible;
    for (int64_t i = 0; i < std::ssize(scene.objects); ++i) {
      scene.objects[i].box = scene.masks[i].bounds();
      scene.objects[i].area = static_cast<double>(scene.masks[i].area());
      if (!scene.masks[i].empty()) visible.push_back(i);
    }
    sample.set("image", scene.image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    common::write_truth(sample, scene.objects);
    common::write_masks(sample, scene.masks);
    tk::keep_objects(sample, visible);
    sample.set_text("image_id", std::to_string(index + 1));
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<SyntheticInstances>("synthetic_instances"))
