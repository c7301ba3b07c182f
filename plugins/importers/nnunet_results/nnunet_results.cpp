#include <iomanip>
#include <regex>
#include <set>

#include "common/volumes/volume_statistics.hpp"
#include "preprocessing.hpp"

namespace nnunet_results {
namespace {

/// A trainer is code, and may build any network. These are nnU-Net's own that build the plans'.
void require_known_trainer(const std::string& name) {
  static const std::regex known(
      "nnUNetTrainer(BN|(Vanilla)?Ada[mn](\\den\\d)?|(Adan)?CosAnneal|Benchmark|DA5(Seg)?(ord0)?|"
      "NoDA|"
      "NoDeepSupervision|NoMirroring|(Dice)?(CE|Top[kK]10)?Loss(LS01)?)?"
      "(_(\\d+(ep|epochs?)?|NoMirroring|onlyMirror01|DA5|DASegOrd0|noDummy2DDA|noSmooth|"
      "noDataLoading|probabilisticOversampling|warmup))*");
  if (name.size() < 200 && std::regex_match(name, known)) return;
  throw tk::BadInput(
      "its trainer '", name, "' is not one that is known to build the plans' network. ",
      R"(If it changes only the training, add "trainer_name": "nnUNetTrainer" to plans.json)");
}

/// Returns the foreground's label values.
std::set<int64_t> describe_labels(const tk::Node& dataset, const tk::NodeWriter& description) {
  const tk::Node listed = dataset["labels"];
  std::vector<std::pair<std::vector<int64_t>, std::string>> classes;
  std::set<int64_t> foreground;
  bool has_regions = false;
  for (size_t i = 0; i < listed.size(); ++i) {
    const tk::Node entry = listed.at(i);
    const auto value_of = [](const tk::Node& node) {
      return node.kind() == TK_NODE_STRING
                 ? std::strtoll(node.as<std::string>().c_str(), nullptr, 10)
                 : node.as<int64_t>();
    };
    const std::vector<int64_t> values = entry.kind() == TK_NODE_LIST
                                            ? entry.list<int64_t>()
                                            : std::vector<int64_t>{value_of(entry)};
    if (values.empty()) throw tk::BadInput("its label '", listed.key_at(i), "' has no value");
    has_regions = has_regions || values.size() > 1;
    if (listed.key_at(i) == "ignore") {
      description["statistics"].set("ignore", values[0]);
    } else if (values != std::vector<int64_t>{0}) {
      classes.emplace_back(values, listed.key_at(i));
      foreground.insert(values.begin(), values.end());
    }
  }
  if (!has_regions) std::ranges::sort(classes);
  std::vector<int64_t> written =
      has_regions ? dataset["regions_class_order"].list<int64_t>() : std::vector<int64_t>();
  for (const auto& [values, name] : classes) {
    description["classes"].append().assign(name);
    if (has_regions) description["statistics"]["regions"].append().assign(values);
    if (!has_regions) written.push_back(values[0]);
  }
  if (written.size() != classes.size())
    throw tk::BadInput("its regions_class_order must have a label for each of its ", classes.size(),
                       " regions");
  description.set("category_ids", written);
  description["statistics"].set("label_values", written);
  foreground.erase(0);
  return foreground;
}

/// The layers that nnU-Net stores under a second name.
void drop_duplicates(tk::Record& tensors) {
  for (const tk::Field& field : tensors.fields()) {
    if (field.name.starts_with("decoder.encoder.") ||
        field.name.find(".all_modules.") != std::string::npos)
      tensors.erase(field.name);
  }
}

/// A grey picture is read as three equal channels, which then share the first filters.
void spread_over_colors(tk::Record& tensors) {
  for (const char* name :
       {"encoder.stem.convs.0.conv.weight", "encoder.stages.0.0.convs.0.conv.weight"}) {
    if (tensors.has(name)) tensors.set(name, tk::cat(std::vector(3, tensors[name] / 3), 1));
  }
}

void import_windows(const tk::Node& notes, const Configuration& configuration, bool takes_slices,
                    const tk::NodeWriter& recipe) {
  auto patch = configuration["patch_size"].list<int64_t>();
  auto mirror_axes = notes["inference_allowed_mirroring_axes"].list<int64_t>();
  if (takes_slices) {
    patch.insert(patch.begin(), 1);
    for (int64_t& axis : mirror_axes) ++axis;
  }
  recipe["transforms"]["patches"].set("size", patch);
  recipe["eval"].set("mirror_axes", mirror_axes);
}

struct NnUNetResults {
  static void convert(const tk::Node& /*document*/, const tk::NodeWriter& /*recipe*/) {
    throw tk::BadInput("give the whole results folder as --checkpoint or --weights");
  }

  static void open_folder(const tk::Node& documents, tk::Record& tensors,
                          const tk::NodeWriter& checkpoint) {
    const tk::Node notes = documents["weights"];
    const tk::Node plans = documents["plans.json"];
    const tk::Node dataset = documents["dataset.json"];
    if (!dataset) throw tk::BadInput("it has no dataset.json");
    if (!notes["trainer_name"] || !notes["init_args"]["configuration"])
      throw tk::BadInput(
          "its weights name no trainer and configuration, as those of nnU-Net v2 do");
    const auto trainer = notes["trainer_name"].as<std::string>();
    require_known_trainer(plans["trainer_name"].as_or(trainer));
    const Configuration configuration(plans, notes["init_args"]["configuration"].as<std::string>());
    const bool reads_pictures = class_name(plans["image_reader_writer"]) == "NaturalImage2DIO";
    const bool takes_slices = !reads_pictures && configuration["patch_size"].size() == 2;
    const size_t channels = channel_names(dataset).size();
    if (reads_pictures && channels != 1 && channels != 3)
      throw tk::BadInput("it takes pictures of ", channels,
                         " channels, and the toolkit opens those for grey or RGB");
    const bool is_grey = reads_pictures && channels == 1;

    checkpoint["recipe"].set("plugin", "nnunet");
    configuration.import_network(checkpoint["recipe"]["model"]);
    checkpoint["recipe"]["model"].set("slices", takes_slices);
    if (trainer.starts_with("nnUNetTrainerBN")) checkpoint["recipe"]["model"].set("norm", "batch");
    checkpoint["recipe"]["loss"].set("batch_dice", configuration["batch_dice"].as_or(false));
    import_preprocessing(documents, configuration, is_grey ? 3 : 1, checkpoint);
    if (reads_pictures)
      checkpoint["recipe"]["transforms"]["resample"].set("grid_spacing", std::vector<double>());
    import_windows(notes, configuration, takes_slices, checkpoint["recipe"]);

    const std::set<int64_t> foreground = describe_labels(dataset, checkpoint["description"]);
    checkpoint["description"].set("axes", reads_pictures ? 2 : 3);
    checkpoint["description"].set("channels", is_grey ? 3 : channels);
    for (size_t channel = 0; channel < (reads_pictures ? 1 : channels); ++channel)
      checkpoint["description"]["channel_suffixes"].append().assign(
          tk::concat('_', std::setfill('0'), std::setw(4), channel));
    if (const tk::Node previous = configuration["previous_stage"]) {
      checkpoint["recipe"]["model"].set("extra_channels", foreground.size());
      checkpoint["recipe"]["transforms"]["previous_stage"].set("labels", foreground);
      checkpoint["recipe"]["transforms"]["previous_stage"].set("before", "class_locations");
      checkpoint.set("previous", tk::concat(trainer, "__", plans["plans_name"].as<std::string>(),
                                            "__", previous.as<std::string>()));
    }
    drop_duplicates(tensors);
    if (is_grey) spread_over_colors(tensors);
  }
};

}  // namespace
}  // namespace nnunet_results

TK_PLUGIN(tk::importer<nnunet_results::NnUNetResults>("nnunet_results"))
