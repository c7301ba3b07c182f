#include "preprocessing.hpp"

#include <map>

#include "common/volumes/volume_statistics.hpp"

namespace nnunet_results {
namespace {

void require_usual_preprocessing(const Configuration& configuration) {
  if (const std::string name = class_name(configuration["preprocessor_name"]);
      name != "DefaultPreprocessor")
    throw tk::BadInput("its preprocessor is '", name, "', and the toolkit has DefaultPreprocessor");
  for (const auto& [kind, order] : {std::pair("data", 3), {"seg", 1}, {"probabilities", 1}}) {
    const std::string key = tk::concat("resampling_fn_", kind);
    const tk::Node kwargs = configuration[key + "_kwargs"];
    if (class_name(configuration[key]) != "resample_data_or_seg_to_shape" ||
        kwargs["order"].as_or(3) != order || kwargs["order_z"].as_or(0) != 0 ||
        kwargs["force_separate_z"]) {
      throw tk::BadInput("its ", key, ", '", class_name(configuration[key]),
                         "' with those arguments, is not nnU-Net's default, which the toolkit has");
    }
  }
}

std::string method_of(const Configuration& configuration, size_t channel) {
  static const std::map<std::string, std::string> methods{{"CTNormalization", "ct"},
                                                          {"ZScoreNormalization", "zscore"},
                                                          {"RescaleTo01Normalization", "rescale"},
                                                          {"RGBTo01Normalization", "rgb"},
                                                          {"NoNormalization", "none"}};
  const std::string scheme = class_name(configuration["normalization_schemes"].at(channel));
  const auto found = methods.find(scheme);
  if (found == methods.end())
    throw tk::BadInput("its normalisation '", scheme, "' is none of nnU-Net's own");
  const bool is_masked = configuration["use_mask_for_norm"].at(channel).as_or(false);
  return found->second == "zscore" && is_masked ? "zscore_nonzero" : found->second;
}

void describe_channel(const tk::Node& documents, size_t channel, const std::string& method,
                      const tk::NodeWriter& entry) {
  const std::string modality = common::modality_named(
      channel_names(documents["dataset.json"]).at(channel).as<std::string>());
  entry.set("method", method);
  if (!modality.empty()) entry.set("modality", modality);
  if (method != "ct") return;
  const tk::Node found = documents["plans.json"]["foreground_intensity_properties_per_channel"]
                                  [std::to_string(channel)];
  entry.set("window", std::vector{found["percentile_00_5"].as<double>(),
                                  found["percentile_99_5"].as<double>()});
  entry.set("mean", found["mean"].as<double>());
  entry.set("std", std::max(found["std"].as<double>(), 1e-8));
}

}  // namespace

tk::Node channel_names(const tk::Node& dataset) {
  return dataset[dataset["channel_names"] ? "channel_names" : "modality"];
}

void import_preprocessing(const tk::Node& documents, const Configuration& configuration,
                          size_t copies, const tk::NodeWriter& checkpoint) {
  require_usual_preprocessing(configuration);
  const tk::Node plans = documents["plans.json"];
  const size_t channels = channel_names(documents["dataset.json"]).size();
  if (const size_t planned = configuration["normalization_schemes"].size(); planned != channels) {
    throw tk::BadInput("channel_names in its dataset.json lists ", channels,
                       ", but plans.json is for ", planned);
  }
  std::vector<std::string> methods;
  for (size_t channel = 0; channel < channels; ++channel) {
    methods.insert(methods.end(), copies, method_of(configuration, channel));
    for (size_t copy = 0; copy < copies; ++copy)
      describe_channel(documents, channel, methods.back(),
                       checkpoint["description"]["statistics"]["intensity"].append());
  }
  std::vector<double> spacing = configuration["spacing"].list<double>();
  if (spacing.size() == 2) spacing.insert(spacing.begin(), 0);

  const tk::NodeWriter transforms = checkpoint["recipe"]["transforms"];
  transforms["reorient"].set(
      "to", class_name(plans["image_reader_writer"]).ends_with("WithReorient") ? "RAS" : "file");
  transforms["reorient"].set("transpose", plans["transpose_forward"].list<int64_t>());
  transforms["intensity"].set("method", methods);
  transforms["intensity"].set("before", "resample");
  transforms["crop_nonzero"].set("before", "intensity");
  transforms["resample"].set("grid_spacing", spacing);
  transforms["resample"].set("order", "cubic");
  transforms["pad"];  // Off, since the windows pad as nnU-Net's do.
}

}  // namespace nnunet_results
