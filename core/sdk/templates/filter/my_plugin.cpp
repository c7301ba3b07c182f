#include "toolkit/sdk.hpp"

namespace {

struct ShiftLogits {
  double shift;

  explicit ShiftLogits(const tk::Setup& setup) : shift(setup.options["shift"].as<double>()) {}

  /// It need not be const: sources come one at a time, and a video's frames in order.
  void apply(const tk::Record& /*source*/, tk::Record& prediction) const {
    prediction.set("mask_logits", prediction["mask_logits"] + shift, TK_ROLE_HEATMAP);
  }
};

}  // namespace

TK_PLUGIN(tk::filter<ShiftLogits>("my_plugin"))
