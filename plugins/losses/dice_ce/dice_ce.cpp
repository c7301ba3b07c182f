#include <cmath>

#include "common/masks/voxel_sums.hpp"

namespace {

using tk::Tensor;

constexpr double kSmoothing = 1e-5;

/// At the size of `logits`: for each of its voxels, the mask's whose centre is nearest.
Tensor shrunk_like(Tensor mask, const Tensor& logits) {
  for (int64_t axis = 2; axis < std::min(mask.rank(), logits.rank()); ++axis) {
    const int64_t from = mask.size(axis);
    const int64_t to = logits.size(axis);
    if (to == from) continue;
    std::vector<int64_t> nearest(to);
    for (int64_t i = 0; i < to; ++i) nearest[i] = (2 * i + 1) * from / (2 * to);
    mask = index_select(mask, axis, Tensor::from(nearest));
  }
  return mask;
}

class DiceCrossEntropy {
 public:
  explicit DiceCrossEntropy(const tk::Setup& setup)
      : classes_(static_cast<int64_t>(setup.description["classes"].size())),
        batch_dice_(setup.options["batch_dice"].as<bool>()) {}

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const std::vector<tk::Field> levels = outputs.fields();
    const Tensor mask = batch["mask"];
    const Tensor taught =
        common::where_annotated(Tensor::from(std::vector<float>(classes_ + 1, 1)), batch);
    // The weights 1, 2, 4, ... add up to the samples, which the host divides by.
    double weight = static_cast<double>(mask.size(0)) / (std::exp2(levels.size()) - 1);
    Tensor dice;
    Tensor cross_entropy;
    for (const tk::Field& level : levels) {
      const common::VoxelSums all(level.tensor,
                                  &level == &levels.back() ? mask : shrunk_like(mask, level.tensor),
                                  classes_ + 1, /*gamma=*/0);
      const Tensor own_dice = weight * (1 - mean_dice(all.shared * taught, all.total * taught));
      const Tensor own_entropy =
          -weight * tk::sum(all.errors * taught) / clamp(tk::sum(all.voxels), 1, 1e30);
      dice = dice ? dice + own_dice : own_dice;
      cross_entropy = cross_entropy ? cross_entropy + own_entropy : own_entropy;
      weight *= 2;
    }
    sums.set("dice", dice);
    sums.set("cross_entropy", cross_entropy);
  }

 private:
  /// Of the classes but the background.
  Tensor mean_dice(Tensor shared, Tensor total) const {
    if (batch_dice_) {
      shared = tk::sum(shared, {0}).unsqueeze(0);
      total = tk::sum(total, {0}).unsqueeze(0);
    }
    const Tensor overlap =
        ((2 * shared + kSmoothing) / (total + kSmoothing)).slice(1, 1, classes_ + 1);
    return tk::sum(overlap) / overlap.numel();
  }

  int64_t classes_;
  bool batch_dice_;
};

}  // namespace

TK_PLUGIN(tk::loss<DiceCrossEntropy>("dice_ce"))
