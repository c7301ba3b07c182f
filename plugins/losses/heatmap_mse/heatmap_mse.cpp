#include "common/poses/joint_maps.hpp"
#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

class HeatmapMse {
 public:
  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    if (!batch.has("heatmaps"))
      throw tk::BadInput("it needs heatmaps as targets; set codec.integral=none");
    const Tensor maps = to(outputs.fields().at(0).tensor, TK_FLOAT32);
    if (maps.shape() != batch["heatmaps"].shape())
      throw tk::BadInput(
          "the model must give a map for each joint, at a quarter of its input's size");
    const Tensor errors = (maps - batch["heatmaps"]) * batch["joint_weights"];
    sums.set("mse", 0.5 * tk::sum(mean(errors * errors, {1, 2, 3})));
  }

  void measure(const tk::Record& outputs, const tk::Record& batch, tk::Record& measures) const {
    const Tensor maps = outputs.fields().at(0).tensor;
    measures.set("acc",
                 pck_accuracy(common::peaks_of(maps), common::peaks_of(batch["heatmaps"]), maps));
  }
};

}  // namespace

TK_PLUGIN(tk::loss<HeatmapMse>("heatmap_mse"))
