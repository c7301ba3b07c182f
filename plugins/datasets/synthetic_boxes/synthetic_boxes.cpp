#include "common/synthetic/synthetic.hpp"

namespace {

class SyntheticBoxes : public common::SyntheticDataset {
 public:
  explicit SyntheticBoxes(const tk::Setup& setup)
      : SyntheticDataset(setup, {"ellipse", "rectangle", "triangle"}) {}

  void get(const std::string& /*split*/, int64_t index, tk::Record& sample) const {
    const common::Scene scene = draw();
    sample.set("image", scene.image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    common::write_truth(sample, scene.objects);
    sample.set_text("image_id", std::to_string(index + 1));
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<SyntheticBoxes>("synthetic_boxes"))
