#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

/// The mean of a `window` x `window` box around each pixel, with zeros beyond the edges. A box's
/// sum is the difference of two running sums, so its size does not affect the time.
Tensor box_mean(const Tensor& maps, int64_t window) {
  const int64_t radius = window / 2;
  Tensor x = pad(maps, {radius + 1, radius, radius + 1, radius});
  for (const int64_t axis : {2, 3}) {
    const Tensor running = cumsum(x, axis);
    const int64_t size = maps.size(axis);
    x = slice(running, axis, window, window + size) - slice(running, axis, 0, size);
  }
  return x / (window * window);
}

Tensor per_image(const Tensor& maps) { return tk::sum(maps, {1, 2, 3}); }

class StructureLoss {
 public:
  explicit StructureLoss(const tk::Setup& setup)
      : weighted_bce_(setup.options["bce"].as<std::string>() == "weighted"),
        window_(setup.options["window"].as<int64_t>()),
        edge_weight_(setup.options["edge_weight"].as<double>()) {
    if (window_ % 2 == 0) throw tk::BadInput("window must be odd, not ", window_);
  }

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Tensor target = to(batch["mask"], TK_FLOAT32);  // [B, 1, H, W]
    const Tensor weight = 1 + edge_weight_ * abs(box_mean(target, window_) - target);
    const Tensor weighted_target = weight * target;
    const Tensor target_total = per_image(weighted_target);
    const Tensor background = 1 - target;

    for (const tk::Field& output : outputs.fields()) {
      if (output.tensor.shape() != target.shape()) {
        throw tk::BadInput("the output '", output.name, "' must have the shape of the mask");
      }
      const Tensor logits = to(output.tensor, TK_FLOAT32);
      const Tensor errors = background * logits - log_sigmoid(logits);
      const Tensor bce =
          weighted_bce_ ? per_image(weight * errors) / per_image(weight) : mean(errors, {1, 2, 3});
      const Tensor probability = sigmoid(logits);
      const Tensor shared = per_image(weighted_target * probability);
      const Tensor either = per_image(weight * probability) + target_total - shared;
      sums.set(output.name, tk::sum(bce + 1 - (shared + 1) / (either + 1)));
    }
  }

 private:
  bool weighted_bce_;
  int64_t window_;
  double edge_weight_;
};

}  // namespace

TK_PLUGIN(tk::loss<StructureLoss>("structure_loss"))
