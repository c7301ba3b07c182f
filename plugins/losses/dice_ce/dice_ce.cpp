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

/// One level's sums over the voxels of each sample and class, [B, classes], and its mean loss.
struct Terms {
  Tensor shared;
  Tensor total;
  Tensor cross_entropy;
};

class DiceCrossEntropy {
 public:
  explicit DiceCrossEntropy(const tk::Setup& setup)
      : classes_(static_cast<int64_t>(setup.description["classes"].size())),
        batch_dice_(setup.options["batch_dice"].as<bool>()),
        has_regions_(setup.description["regions"].as_or(false)),
        has_ignore_(setup.description["statistics"]["ignore"]) {}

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
      const Tensor own = &level == &levels.back() ? mask : shrunk_like(mask, level.tensor);
      const Terms terms = has_regions_ ? of_sigmoids(level.tensor, own, foreground(taught))
                                       : of_softmax(level.tensor, own, taught);
      const Tensor own_dice = weight * (1 - mean_dice(terms.shared, terms.total));
      const Tensor own_entropy = weight * terms.cross_entropy;
      dice = dice ? dice + own_dice : own_dice;
      cross_entropy = cross_entropy ? cross_entropy + own_entropy : own_entropy;
      weight *= 2;
    }
    sums.set("dice", dice);
    sums.set("cross_entropy", cross_entropy);
  }

 private:
  Tensor foreground(const Tensor& by_class) const { return by_class.slice(-1, 1, classes_ + 1); }

  Terms of_softmax(const Tensor& logits, const Tensor& mask, const Tensor& taught) const {
    const common::VoxelSums all(logits, mask, classes_ + 1, /*gamma=*/0);
    return {foreground(all.shared * taught), foreground(all.total * taught),
            -tk::sum(all.errors * taught) / clamp(tk::sum(all.voxels), 1, 1e30)};
  }

  Terms of_sigmoids(const Tensor& logits, const Tensor& mask, const Tensor& taught) const {
    const Tensor x = logits.to(TK_FLOAT32).flatten(2);  // [B, classes, V]
    const Tensor layers = mask.flatten(2);
    if (x.size(1) != classes_ || x.size(2) != layers.size(2))
      throw tk::BadInput("the model must give ", classes_, " channels of the mask's size");
    const Tensor valid = to(layers.slice(1, 0, 1) < common::kIgnored, TK_FLOAT32);
    const Tensor target = common::multi_hot(layers, 1, classes_ + 1);
    const Tensor p = x.sigmoid() * valid;
    const Tensor errors = ((x * (1 - target) - log_sigmoid(x)) * valid).sum({2});
    // With an ignore label, nnU-Net sums over the regions where it otherwise takes their mean.
    return {
        (p * target).sum({2}) * taught, (p + target).sum({2}) * taught,
        tk::sum(errors * taught) / (clamp(tk::sum(valid), 1, 1e30) * (has_ignore_ ? 1 : classes_))};
  }

  Tensor mean_dice(Tensor shared, Tensor total) const {
    if (batch_dice_) {
      shared = tk::sum(shared, {0}).unsqueeze(0);
      total = tk::sum(total, {0}).unsqueeze(0);
    }
    const Tensor overlap = (2 * shared + kSmoothing) / (total + kSmoothing);
    return tk::sum(overlap) / overlap.numel();
  }

  int64_t classes_;
  bool batch_dice_;
  bool has_regions_;
  bool has_ignore_;
};

}  // namespace

TK_PLUGIN(tk::loss<DiceCrossEntropy>("dice_ce"))
