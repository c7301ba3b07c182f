#include "toolkit/sdk.hpp"

namespace {

struct SmoothMasks {
  double smoothing;

  explicit SmoothMasks(const tk::Setup& setup)
      : smoothing(setup.options["smoothing"].as<double>()) {
    if (setup.description["skeleton"] || setup.description["classes"].size() != 1)
      throw tk::BadInput("it takes masks of one class");
  }

  /// Adds what the loss needs to one sample.
  void encode(tk::Record& sample) const {
    const tk::Tensor target = to(sample["mask"], TK_FLOAT32) * (1 - smoothing) + smoothing / 2;
    sample.set("mask", target, TK_ROLE_MASK, TK_BATCH_STACK);
  }

  /// In the sample's coordinates. The host maps the prediction back, by its fields' roles.
  void decode(const tk::Record& /*sample*/, const tk::Record& outputs,
              tk::Record& prediction) const {
    prediction.set("mask_logits", outputs.fields().back().tensor, TK_ROLE_HEATMAP);
  }
};

}  // namespace

TK_PLUGIN(tk::codec<SmoothMasks>("my_plugin"))
