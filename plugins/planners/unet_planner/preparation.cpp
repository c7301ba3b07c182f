#include "preparation.hpp"

namespace unet_planner {
namespace {

std::string intensity_method(const common::Situation& situation, size_t channel, bool is_masked) {
  const auto usual =
      situation["description.statistics.intensity"].at(channel)["method"].as_or<std::string>(
          "zscore");
  if (usual == "window") return "ct";
  return usual == "zscore" && is_masked ? "zscore_nonzero" : usual;
}

}  // namespace

void plan_intensity(const common::Situation& situation, const common::Plan& plan, bool is_masked) {
  const bool has_window = situation.is_given("transforms.intensity.window");
  const bool is_given = has_window || situation.is_given("transforms.intensity.method");
  const bool has_weights = situation.is_given("weights");
  const auto given = situation.value("transforms.intensity.method").list<std::string>();
  const auto channels = situation["description.channels"].as_or<size_t>(3);
  std::vector<std::string> methods;
  for (size_t channel = 0; channel < channels; ++channel) {
    if (is_given) {
      methods.push_back(given.empty() ? "window" : given[channel % given.size()]);
    } else if (has_weights) {
      methods.push_back(channel < given.size() ? given[channel] : "auto");
    } else {
      methods.push_back(intensity_method(situation, channel, is_masked));
    }
  }
  plan.set("transforms.intensity_jitter.when", "train");
  plan.because("transforms.intensity_jitter",
               "Noise, blur and contrast vary, as between scanners.");
  if (std::ranges::count(methods, "zscore_nonzero") != 0)
    plan.set("transforms.intensity_jitter.keep_zeros", true);
  // The weights keep their ways, as far as they had channels.
  if (!is_given && has_weights && !given.empty()) plan.set("transforms.intensity.method", methods);
  if (!is_given && !has_weights) {
    plan.set("transforms.intensity.method", methods);
    plan.because("transforms.intensity", std::ranges::count(methods, "ct") != 0
                                             ? "CT has the same units in every scan, so it is "
                                               "clipped and scaled as the labelled voxels suggest."
                                             : "The values have no units that all cases share.");
  }
  std::ranges::replace(methods, std::string("zscore_nonzero"), std::string("zscore"));
  plan.summarize("normalisation", methods);
}

void plan_cropping(const common::Plan& plan) {
  plan.set("transforms.intensity.before", "resample");
  plan.set("transforms.crop_nonzero.before", "intensity");
  plan.because("transforms.crop_nonzero", "Margins of zeros hold nothing to find.");
}

void plan_patches(const common::Plan& plan, const Topology& topology, const Lengths& spacing) {
  plan.set("transforms.class_locations.when", "train");
  plan.set("transforms.class_locations.before", "patches");
  plan.set("transforms.patches.size", topology.patch);
  plan.set("transforms.patches.warp", 1);
  plan.set("transforms.patches.magnitude", std::vector{0.0});
  plan.set("transforms.patches.shear", 0);
  plan.set("transforms.patches.scale", 0);
  plan.set("data.disk_cache", true);
  plan.set("eval.overlap", 0.5);
  plan.set("eval.spread_windows", true);
  plan.set("eval.resample_logits", true);
  plan.set("eval.postprocessing", "largest_component");

  std::vector<tk::Shape> strides;
  strides.reserve(topology.stages.size());
  for (const common::Stage& stage : topology.stages) strides.push_back(stage.stride);
  plan.summarize("spacing", spacing);
  plan.summarize("patch", topology.patch);
  plan.summarize("strides", strides);
}

double label_count(const common::Situation& situation) {
  return static_cast<double>(situation["description.classes"].size()) +
         (situation["description.statistics.ignore"] ? 2 : 1);
}

}  // namespace unet_planner
