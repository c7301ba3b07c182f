#include "common/masks/voxel_sums.hpp"

namespace {

using tk::Tensor;

constexpr double kSmoothing = 1e-5;

class DiceFocal {
 public:
  explicit DiceFocal(const tk::Setup& setup)
      : dice_(setup.options["dice"].as<double>()),
        focal_(setup.options["focal"].as<double>()),
        gamma_(setup.options["gamma"].as<double>()),
        weights_(setup.options["class_weights"].list<float>()) {
    const size_t channels = setup.description["classes"].size() + 1;
    if (weights_.empty()) weights_ = setup.description["class_weights"].list<float>();
    if (weights_.empty()) weights_.assign(channels, 1);
    if (weights_.size() != channels) {
      throw tk::BadInput("class_weights has ", weights_.size(), " values, but needs ", channels,
                         ": the background's, then one for each class");
    }
    if (dice_ == 0 && focal_ == 0) throw tk::BadInput("dice and focal cannot both be 0");
    // Between these, the slope at a certain prediction is infinite.
    if (gamma_ > 0 && gamma_ < 1) throw tk::BadInput("gamma must be 0, or at least 1");
  }

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const common::VoxelSums all(outputs.fields().back().tensor, batch["mask"], std::ssize(weights_),
                                gamma_);
    const Tensor weights = common::where_annotated(Tensor::from(weights_), batch) / weights_.size();
    if (dice_ > 0) {
      const Tensor overlap = (2 * all.shared + kSmoothing) / (all.total + kSmoothing);
      sums.set("dice", dice_ * tk::sum(weights * (1 - overlap)));
    }
    if (focal_ > 0)
      sums.set("focal", -focal_ * tk::sum(weights * all.errors / clamp(all.voxels, 1, 1e30)));
  }

 private:
  double dice_;
  double focal_;
  double gamma_;
  std::vector<float> weights_;
};

}  // namespace

TK_PLUGIN(tk::loss<DiceFocal>("dice_focal"))
