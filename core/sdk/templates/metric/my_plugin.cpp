#include "toolkit/sdk.hpp"

namespace {

struct PixelAccuracy {
  /// What to remember of one sample. The host gathers the tallies, from all processes.
  void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) const {
    const tk::Tensor right = eq(prediction["mask_logits"] > 0, truth["mask"] > 0);
    tally.set("accuracy", mean(to(right, TK_FLOAT64)));
  }

  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const {
    double total = 0;
    for (const tk::Record& tally : tallies) total += tally["accuracy"].values<double>()[0];
    if (!tallies.empty())
      results.set("pixel_accuracy", total / static_cast<double>(tallies.size()));
  }
};

}  // namespace

TK_PLUGIN(tk::metric<PixelAccuracy>("my_plugin"))
