#include <regex>

#include "labels.hpp"
#include "networks.hpp"
#include "rfdetr.hpp"
#include "vitpose.hpp"

namespace hugging_face {
namespace {

/// What differs between the networks, besides their layers.
struct Architecture {
  const char* model_type;
  const char* python_classes;
  const char* plugin;
  void (*import)(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model);
  bool normalizes;         ///< These two are its image processor's defaults.
  tk::Shape sides;         ///< Empty for a stretch to 640 by 640.
  const char* head_names;  ///< Tensors with a row for each class have one of these in their name.
  void (*finish)(const tk::Record& tensors, const tk::NodeWriter& recipe) = nullptr;
};

const Architecture& architecture_of(const tk::Node& config) {
  static const std::array<Architecture, 3> known{
      {{"detr",
        "DetrForObjectDetection",
        "detr",
        import_detr,
        true,
        {800, 1333},
        "class_labels_classifier"},
       {"d_fine",
        "DFineForObjectDetection",
        "dfine",
        import_dfine,
        false,
        {},
        "class_embed|enc_score_head"},
       {"rf_detr",
        "RfDetrForObjectDetection or RfDetrForInstanceSegmentation",
        "rfdetr",
        import_rfdetr,
        true,
        {800, 1333},
        "class_embed",
        finish_rfdetr}}};
  const auto type = config["model_type"].as_or<std::string>("");
  const auto found = std::ranges::find(known, type, &Architecture::model_type);
  if (found == known.end()) {
    throw tk::BadInput(
        "its config.json ", type.empty() ? "has no model_type" : "is for '" + type + "'",
        ", and the toolkit opens detr, d_fine, rf_detr and vitpose; for a backbone's "
        "weights, use --backbone");
  }
  const std::vector<std::string> classes = config["architectures"].list<std::string>();
  if (!classes.empty() &&
      tk::concat(" ", found->python_classes, " ").find(" " + classes.front() + " ") ==
          std::string::npos)
    throw tk::BadInput("it is a ", classes.front(), ", and the toolkit opens ",
                       found->python_classes);
  return *found;
}

/// Leaves out the rows that are no class, and keeps those after the classes'.
void keep_labelled_rows(tk::Record& tensors, const Labels& labels, const char* head_names) {
  if (std::ssize(labels.rows) == labels.row_count) return;
  const std::regex is_head(head_names);
  for (const tk::Field& field : tensors.fields()) {
    if (!std::regex_search(field.name, is_head) || field.tensor.size(0) < labels.row_count)
      continue;
    std::vector<int64_t> rows = labels.rows;
    for (int64_t row = labels.row_count; row < field.tensor.size(0); ++row) rows.push_back(row);
    tensors.set(field.name, index_select(field.tensor, 0, tk::Tensor::from(rows)));
  }
}

/// Returns the input's height and width; nothing if each image gets a size of its own.
tk::Shape import_resizing(const tk::Node& processor, const Architecture& architecture,
                          const tk::NodeWriter& resize) {
  constexpr int kBilinear = 2;
  require_usual(processor, "do_resize", true);
  require_usual(processor, "resample", kBilinear);
  const tk::Node size = processor["size"];
  if (size["height"]) return {size["height"].as<int64_t>(), size["width"].as<int64_t>()};
  if (architecture.sides.empty() && !size) return {640, 640};
  if (architecture.sides.empty() || size["max_height"])
    throw tk::BadInput("its processor's 'size' must have a height and a width");
  const bool is_number = size.kind() == TK_NODE_INT;
  resize.set("sides",
             tk::Shape{(is_number ? size : size["shortest_edge"]).as_or(architecture.sides[0]),
                       (is_number ? processor["max_size"] : size["longest_edge"])
                           .as_or(size && !is_number ? int64_t{65536} : architecture.sides[1])});
  return {};
}

void import_normalization(const tk::Node& processor, bool by_default,
                          const tk::NodeWriter& normalize) {
  const double factor = processor["rescale_factor"].as_or(1.0 / 255);
  normalize.set("scale", processor["do_rescale"].as_or(true) ? std::round(1e6 / factor) / 1e6 : 1);
  const bool normalizes = processor["do_normalize"].as_or(by_default);
  for (const auto& [option, neutral] : {std::pair("mean", 0.0), {"std", 1.0}}) {
    const tk::Node given = processor[std::string("image_") + option];
    if (!normalizes) {
      normalize.set(option, std::vector{neutral});
    } else if (given) {
      normalize.set(option,
                    given.size() > 0 ? given.list<double>() : std::vector{given.as<double>()});
    }
  }
}

struct HuggingFace {
  static void convert(const tk::Node& /*document*/, const tk::NodeWriter& /*recipe*/) {
    throw tk::BadInput("give the model's whole folder as --checkpoint or --weights");
  }

  static void open_folder(const tk::Node& documents, tk::Record& tensors,
                          const tk::NodeWriter& checkpoint) {
    const tk::Node config = documents["config.json"];
    const tk::Node processor = documents["preprocessor_config.json"];
    if (config["model_type"].as_or<std::string>("") == "vitpose") {
      import_normalization(processor, true, checkpoint["recipe"]["transforms"]["normalize"]);
      return import_vitpose(config, processor, tensors, checkpoint);
    }
    const Architecture& architecture = architecture_of(config);
    const Labels labels(config);
    const tk::NodeWriter recipe = checkpoint["recipe"];
    recipe.set("plugin", architecture.plugin);
    recipe.set("backbone", "none");
    architecture.import(config, tensors, recipe["model"]);
    keep_labelled_rows(tensors, labels, architecture.head_names);
    recipe["codec"].set("clip", false);
    import_normalization(processor, architecture.normalizes, recipe["transforms"]["normalize"]);
    recipe["transforms"]["resize"].set("antialias", true);
    const tk::Shape size = import_resizing(processor, architecture, recipe["transforms"]["resize"]);
    recipe.set("input_size", size);
    if (architecture.finish != nullptr) architecture.finish(tensors, recipe);

    const tk::NodeWriter description = checkpoint["description"];
    if (!size.empty()) description.set("input_size", size);
    description.set("channels", config["num_channels"].as_or<int64_t>(3));
    labels.describe(description);
  }
};

}  // namespace
}  // namespace hugging_face

TK_PLUGIN(tk::importer<hugging_face::HuggingFace>("hugging_face"))
