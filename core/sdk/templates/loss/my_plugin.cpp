#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

struct Loss {
  double positive_weight;

  explicit Loss(const tk::Setup& setup)
      : positive_weight(setup.options["positive_weight"].as<double>()) {}

  /// A term is a sum over the batch. The host divides it by the number of samples, unless a method
  /// `count` gives it another number.
  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Tensor target = batch["mask"];  // [B, 1, H, W], from 0 to 1
    for (const tk::Field& output : outputs.fields()) {
      const Tensor& logits = output.tensor;
      const Tensor errors =
          -(positive_weight * target * log_sigmoid(logits) + (1 - target) * log_sigmoid(-logits));
      sums.set(output.name, tk::sum(mean(errors, {1, 2, 3})));
    }
  }
};

}  // namespace

TK_PLUGIN(tk::loss<Loss>("my_plugin"))
