#include "common/synthetic/synthetic.hpp"

namespace {

class SyntheticMasks : public common::SyntheticDataset {
 public:
  explicit SyntheticMasks(const tk::Setup& setup) : SyntheticDataset(setup, {"shape"}) {}

  void get(const std::string& /*split*/, int64_t /*index*/, tk::Record& sample) const {
    const common::Scene scene = draw();
    sample.set("image", scene.image, TK_ROLE_IMAGE, TK_BATCH_STACK);
    sample.set("mask", scene.mask, TK_ROLE_MASK, TK_BATCH_STACK);
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<SyntheticMasks>("synthetic_masks"))
