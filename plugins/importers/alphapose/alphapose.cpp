#include <cmath>

#include "common/files/files.hpp"
#include "common/poses/skeleton.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;
using tk::Node;
using tk::NodeWriter;
using Ints = std::vector<int64_t>;

/// Python reads 1e-3 as text, so such files may have it in quotes; and any other number too.
template <class T>
T value_of(const Node& node) {
  if constexpr (std::is_same_v<T, bool>) {
    const std::string word =
        node.kind() == TK_NODE_STRING ? common::lowercase(node.as<std::string>()) : "";
    if (word == "true" || word == "yes" || word == "on") return true;
    if (word == "false" || word == "no" || word == "off") return false;
  } else if constexpr (std::is_arithmetic_v<T>) {
    std::optional<double> number;
    if (node.kind() == TK_NODE_STRING) number = common::parse_number(node.as<std::string>());
    if (node.kind() == TK_NODE_FLOAT) number = node.as<double>();
    if (number && std::abs(*number) < 1e9 && static_cast<T>(*number) == *number)
      return static_cast<T>(*number);
  }
  return node.as<T>();
}

template <class T>
T value_or(const Node& node, const T& otherwise) {
  return node ? value_of<T>(node) : otherwise;
}

std::string text_of(const Node& node) { return value_or<std::string>(node, ""); }

Ints ints_of(const Node& list) {
  if (list.kind() != TK_NODE_LIST) return list.list<int64_t>();
  Ints items(list.size());
  for (size_t i = 0; i < items.size(); ++i) items[i] = value_of<int64_t>(list.at(i));
  return items;
}

fs::path path_of(const Node& node) { return common::portable_path(node.as<std::string>()); }

int64_t resnet_depth(const Node& model) {
  const auto depth = value_of<int64_t>(model["NUM_LAYERS"]);
  if (depth == 50 || depth == 101 || depth == 152) return depth;
  throw tk::BadInput("MODEL.NUM_LAYERS must be 50, 101 or 152, not ", depth);
}

void convert_fastpose(const Node& model, const NodeWriter& options) {
  const auto width = value_or<int64_t>(model["CONV_DIM"], 128);
  if (width != 128 && width != 256)
    throw tk::BadInput("MODEL.CONV_DIM must be 128 or 256, not ", width);
  options.set("depth", resnet_depth(model));
  options.set("width", width);
  const Node dcn = model["DCN"];
  if (!dcn || value_or(dcn["FALLBACK_ON_STRIDE"], false)) return;
  for (size_t stage = 0; stage < model["STAGE_WITH_DCN"].size(); ++stage) {
    if (value_of<bool>(model["STAGE_WITH_DCN"].at(stage)))
      options["deformable_stages"].append().assign(stage + 1);
  }
  options.set("deformable_groups", value_or(dcn["DEFORM_GROUP"], 1));
  options.set("modulated", value_or(dcn["MODULATED"], false));
}

void convert_hrnet(const Node& model, const NodeWriter& options) {
  for (int64_t number = 2; number <= 4; ++number) {
    const Node stage = model[tk::concat("STAGE", number)];
    const std::string block = text_of(stage["BLOCK"]);
    if (value_of<int64_t>(stage["NUM_BRANCHES"]) != number ||
        text_of(stage["FUSE_METHOD"]) != "SUM" || (block != "BASIC" && block != "BOTTLENECK")) {
      throw tk::BadInput("MODEL.STAGE", number, " must have NUM_BRANCHES ", number,
                         ", FUSE_METHOD SUM, and BLOCK BASIC or BOTTLENECK");
    }
    options["modules"].append().assign(value_of<int64_t>(stage["NUM_MODULES"]));
    options.set(tk::concat("channels", number), ints_of(stage["NUM_CHANNELS"]));
    options.set(tk::concat("blocks", number), ints_of(stage["NUM_BLOCKS"]));
    if (block == "BOTTLENECK") options["bottleneck_stages"].append().assign(number);
  }
  options.set("last_kernel", value_or(model["FINAL_CONV_KERNEL"], 1));
  if (model["PRETRAINED_LAYERS"])
    options.set("pretrained_layers", model["PRETRAINED_LAYERS"].list<std::string>());
}

/// Returns the plugin.
std::string convert_model(const Node& model, const NodeWriter& options) {
  const auto type = model["TYPE"].as<std::string>();
  if (type == "FastPose") {
    convert_fastpose(model, options);
    return "fastpose";
  }
  if (type == "PoseHighResolutionNet") {
    convert_hrnet(model, options);
    return "hrnet";
  }
  if (type == "SimplePose") {
    options.set("depth", resnet_depth(model));
    options.set("widths", ints_of(model["NUM_DECONV_FILTERS"]));
    return "simplepose";
  }
  if (type != "FastPose_DUC") {
    throw tk::BadInput("MODEL.TYPE ", type,
                       " is not supported; the toolkit has FastPose, FastPose_DUC, SimplePose and "
                       "PoseHighResolutionNet");
  }
  const std::string trunk = text_of(model["BACKBONE"]);
  options.set("depth", resnet_depth(model));
  options.set("trunk", trunk == "shuffle" ? "shuffle" : trunk == "se-resnet" ? "se" : "plain");
  for (const char* stage : {"STAGE1", "STAGE2", "STAGE3"})
    options["convolutions"].append().assign(value_of<int64_t>(model[stage]["NUM_CONV"]));
  return "fastpose_duc";
}

std::string skeleton_for(const Node& set) {
  const auto type = set["TYPE"].as<std::string>();
  if (type == "Mscoco") return "coco17";
  if (type == "Halpe_26") return "halpe26";
  if (type == "Mpii") return "mpii16";
  throw tk::BadInput("the DATASET TYPE ", type,
                     " is not supported; use Mscoco, Halpe_26 or Mpii, and for other joints add "
                     "--set dataset.skeleton=FILE");
}

/// The training sets: one, or those of a ConcatDataset.
std::vector<Node> sets_of(const Node& train) {
  if (text_of(train["TYPE"]) != "ConcatDataset") return {train};
  std::vector<Node> sets;
  sets.reserve(train["SET_LIST"].size());
  for (size_t i = 0; i < train["SET_LIST"].size(); ++i) sets.push_back(train["SET_LIST"].at(i));
  if (sets.empty()) throw tk::BadInput("DATASET.TRAIN.SET_LIST is empty");
  return sets;
}

void convert_data(const Node& document, const NodeWriter& recipe) {
  const Node val = document["DATASET"]["VAL"];
  const std::vector<Node> sets = sets_of(document["DATASET"]["TRAIN"]);
  const fs::path root = fs::absolute(path_of(sets[0]["ROOT"])).lexically_normal();
  const auto path = [&](const Node& set, const char* key) {
    return (fs::absolute(path_of(set["ROOT"])) / common::portable_path(text_of(set[key])))
        .lexically_normal()
        .lexically_relative(root)
        .string();
  };
  std::map<int64_t, std::string> by_first_joint;
  for (const Node& set : sets) {
    const auto first = value_or<int64_t>(set["MASK_ID"], 0);
    by_first_joint[first] = skeleton_for(set);
    recipe["dataset"]["train_annotations"].append().assign(path(set, "ANN"));
    recipe["dataset"]["train_images"].append().assign(path(set, "IMG_PREFIX"));
    recipe["dataset"]["first_joints"].append().assign(first);
  }
  int64_t joints = 0;
  for (const auto& [first, name] : by_first_joint) {
    if (first != joints)
      throw tk::BadInput("a MASK_ID is ", first, ", but the sets before it have ", joints,
                         " joints");
    joints += common::Skeleton::load(name).size();
    for (const char* section : {"dataset", "model"})
      recipe[section]["skeleton"].append().assign(name);
  }
  if (const auto wanted = value_of<int64_t>(document["DATA_PRESET"]["NUM_JOINTS"]);
      wanted != joints) {
    throw tk::BadInput("DATA_PRESET.NUM_JOINTS is ", wanted, ", but the DATASET's joints are ",
                       joints, "; for joints of your own, leave it at ", joints,
                       " and add --set dataset.skeleton=FILE");
  }
  recipe["data"].set("path", root.string());
  if (val) {
    recipe["dataset"].set("val_annotations", path(val, "ANN"));
    recipe["dataset"].set("val_images", path(val, "IMG_PREFIX"));
  }
  if (const std::string boxes = text_of(document["DATASET"]["TEST"]["DET_FILE"]); !boxes.empty())
    recipe["data"].set("boxes", boxes);
}

void convert_augmentation(const std::vector<Node>& sets, const NodeWriter& crop) {
  const auto settings = [](const Node& aug) {
    return std::tuple(value_or(aug["FLIP"], false), value_or(aug["ROT_FACTOR"], 0.0),
                      value_or(aug["SCALE_FACTOR"], 0.0),
                      std::max(0.0, value_or(aug["PROB_HALF_BODY"], 0.0)),
                      value_or(aug["NUM_JOINTS_HALF_BODY"], 8));
  };
  for (const Node& set : sets) {
    if (settings(set["AUG"]) != settings(sets[0]["AUG"]))
      tk::log(TK_WARNING, "the sets' AUG differ; the first one's is used for all");
  }
  const auto [flip, degrees, scale, half_body, joints] = settings(sets[0]["AUG"]);
  crop.set("flip", flip ? 0.5 : 0.0);
  crop.set("degrees", degrees);
  crop.set("scale", scale);
  crop.set("half_body", half_body);
  crop.set("half_body_joints", joints);
}

void convert_targets(const Node& preset, const Node& loss, const NodeWriter& recipe) {
  const auto size = ints_of(preset["IMAGE_SIZE"]);
  if (text_of(preset["TYPE"]) != "simple") throw tk::BadInput("DATA_PRESET.TYPE must be 'simple'");
  if (size.size() != 2 || ints_of(preset["HEATMAP_SIZE"]) != Ints{size[0] / 4, size[1] / 4})
    throw tk::BadInput(
        "DATA_PRESET.HEATMAP_SIZE must be a quarter of IMAGE_SIZE, which is height and width");
  recipe.set("input_size", size);
  recipe["codec"].set("sigma", value_of<double>(preset["SIGMA"]));
  const auto type = value_or<std::string>(loss["TYPE"], "MSELoss");
  if (type != value_or<std::string>(preset["LOSS_TYPE"], "MSELoss"))
    throw tk::BadInput("DATA_PRESET.LOSS_TYPE must equal LOSS.TYPE, which is ", type);
  if (type == "MSELoss") return;
  if (type != "L1JointRegression" || value_or(loss["OUTPUT_3D"], false))
    throw tk::BadInput("LOSS.TYPE must be MSELoss, or L1JointRegression without OUTPUT_3D");
  recipe["loss"].set("use", "integral_l1");
  recipe["codec"].set("integral", value_or<std::string>(loss["NORM_TYPE"], "softmax"));
}

void convert_schedule(const Node& train, const NodeWriter& recipe) {
  if (value_or(train["BEGIN_EPOCH"], 0) != 0)
    tk::log(TK_WARNING,
            "TRAIN.BEGIN_EPOCH is not used: a run starts at epoch 0, and goes on with --resume");
  recipe["train"].set("epochs", value_of<int64_t>(train["END_EPOCH"]));
  recipe["train"].set("batch_size", value_of<int64_t>(train["BATCH_SIZE"]));
  recipe["optimizer"].set("name", train["OPTIMIZER"].as<std::string>());
  recipe["optimizer"].set("lr", value_of<double>(train["LR"]));
  recipe["schedule"].set("factor", value_of<double>(train["LR_FACTOR"]));
  recipe["schedule"].set("milestones", ints_of(train["LR_STEP"]));
  const NodeWriter dpg = recipe["phases"]["dpg"];
  if (!train["DPG_MILESTONE"]) return;
  dpg.set("after", value_of<int64_t>(train["DPG_MILESTONE"]) + 1);
  dpg["schedule"].set("milestones", ints_of(train["DPG_STEP"]));
}

struct AlphaPose {
  void convert(const Node& document, const NodeWriter& recipe) const {
    const Node model = document["MODEL"];
    const std::string plugin = convert_model(model, recipe["model"]);
    recipe.set("plugin", plugin);
    recipe.set("original_recipe", true);
    for (const char* key : {"TRY_LOAD", "PRETRAINED"}) {
      if (!text_of(model[key]).empty()) recipe.set("weights", text_of(model[key]));
    }
    convert_targets(document["DATA_PRESET"], document["LOSS"], recipe);
    convert_data(document, recipe);
    convert_augmentation(sets_of(document["DATASET"]["TRAIN"]), recipe["transforms"]["crop"]);
    convert_schedule(document["TRAIN"], recipe);
  }
};

}  // namespace

TK_PLUGIN(tk::importer<AlphaPose>("alphapose"))
