#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

Tensor positives(const tk::Record& batch) { return to(batch["anchor_labels"] > 0, TK_FLOAT32); }

class SsdLoss {
 public:
  explicit SsdLoss(const tk::Setup& setup)
      : alpha_(setup.options["alpha"].as<double>()), gamma_(setup.options["gamma"].as<double>()) {}

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Tensor logits = to(outputs["class_logits"], TK_FLOAT32);  // [B, N, C]
    // A background anchor has the target 1 in channel 0.
    const Tensor target = to(one_hot(batch["anchor_labels"], logits.size(2)), TK_FLOAT32);
    // With p the probability of the right answer, all is computed from ln p, which stays finite.
    const Tensor signed_logits = logits * (2 * target - 1);
    const Tensor log_p = log_sigmoid(signed_logits);
    const Tensor focus = exp(gamma_ * (log_p - signed_logits));  // (1 - p) ^ gamma
    const Tensor weight = (2 * alpha_ - 1) * target + (1 - alpha_);
    sums.set("class", -tk::sum(weight * focus * log_p));

    const Tensor errors =
        smooth_l1(to(outputs["box_offsets"], TK_FLOAT32), batch["anchor_offsets"], 1);
    sums.set("box", tk::sum(tk::sum(errors, {2}) * positives(batch)));
  }

  void count(const tk::Record& batch, tk::Record& counts) const {
    const Tensor count = tk::sum(positives(batch));
    counts.set("class", count);
    counts.set("box", count);
  }

 private:
  double alpha_;
  double gamma_;
};

}  // namespace

TK_PLUGIN(tk::loss<SsdLoss>("ssd_loss"))
