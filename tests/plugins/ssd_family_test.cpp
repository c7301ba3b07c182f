// What holds for all five SSD variants. The figures in tests/parity/ssd_*.json, but for
// ssd_resnet34's, are from the original networks in MindSpore 2.0.
#include <ATen/ops/full.h>
#include <ATen/ops/ones.h>

#include "host/network/network.hpp"
#include "host/network/pretrained.hpp"
#include "host/weights/foreign.hpp"
#include "support/golden.hpp"

namespace toolkit::test {
namespace {

struct Variant {
  std::string plugin;
  int64_t anchors;
  int64_t parameters;
  std::string backbone_scope;
  int64_t prediction_tensors;
};

std::ostream& operator<<(std::ostream& out, const Variant& variant) {
  return out << variant.plugin;
}

/// A network, and files of first weights for it.
class SsdTest : public HostTest {
 protected:
  Network network_of(const Recipe& chosen, const std::string& classes = "[a, b]") {
    Json description = yaml("{channels: 3, classes: " + classes + "}");
    description["input_size"] = chosen.at("input_size");
    return {session, chosen, description};
  }
  Recipe on_data(const std::string& plugin, const std::string& keys = "") const {
    return recipe(plugin, "{data: {path: absent}, " + keys + "}");
  }
  /// In which every value is 7.
  std::string file_of(const std::map<std::string, std::vector<int64_t>>& shapes) const {
    Tensors tensors;
    for (const auto& [name, shape] : shapes) tensors[name] = at::full(shape, 7.0F);
    write_safetensors(scratch / "first.safetensors", {tensors, {}});
    return scratch / "first.safetensors";
  }
  /// Loads the recipe's first weights over zeros, and names the tensors that then are 7.
  Strings loaded(const Recipe& chosen, const std::string& classes = "[a, b]") {
    Network network = network_of(chosen, classes);
    ModelState& state = network.model().state();
    state.initialize(std::nullopt);
    for (const auto& [name, value] : state.tensors()) value.zero_();
    load_pretrained(session, chosen, network.model());
    Strings names;
    for (const auto& [name, value] : state.tensors()) {
      if (value.sum().item<double>() > 0) names.push_back(name);
    }
    return names;
  }
};

class SsdFamily : public SsdTest, public ::testing::WithParamInterface<Variant> {
 protected:
  const Variant& variant = GetParam();
};

INSTANTIATE_TEST_SUITE_P(
    All, SsdFamily,
    ::testing::Values(
        Variant{"ssd_resnet34", 8732, 12'703'542, "feature_extractor.module", 6 * 2 * 7},
        Variant{"ssd300", 1917, 4'393'461, "backbone", 6 * 2 * 7},
        Variant{"ssd_vgg16", 7308, 24'305'589, "backbone", 6 * 2 * 7},
        Variant{"ssd_mobilenet_v1_fpn", 51150, 12'534'846, "feature_extractor.mobilenet_v1", 4},
        Variant{"ssd_resnet50_fpn", 51150, 33'294'654, "feature_extractor.resnet", 4}));

TEST_P(SsdFamily, HasTheOriginalsAnchorAndParameterCounts) {
  const Recipe chosen =
      on_data(variant.plugin, variant.plugin == "ssd_vgg16" ? "model: {compat: true}" : "");
  const Network network(session, chosen,
                        registry.component("model", chosen.text("model.use")).description);
  EXPECT_EQ(network.model().state().parameter_count(), variant.parameters);
  const Record sample = network.prepare(boxes_sample(50, 40, {5, 5, 30, 30}, {0}), {}, true).at(0);
  EXPECT_EQ(field(sample, "anchor_labels").size(0), variant.anchors);
}

TEST_P(SsdFamily, AFrozenBackboneGetsNoGradientsAndKeepsItsStatistics) {
  Network network = network_of(on_data(variant.plugin, "input_size: [33, 47]"));
  ModelState& state = network.model().state();
  state.initialize(std::nullopt);
  for (const auto& [name, value] : state.tensors()) value.fill_(value.dim() > 1 ? 1e-3 : 0.5);
  state.freeze({"backbone"});
  const Record outputs =
      network.model().forward({{{"image", at::ones({2, 3, 33, 47})}}, {}}, {.training = true});
  field(outputs, "class_logits").sum().add(field(outputs, "box_offsets").sum()).backward();
  for (const Slot& slot : state.slots()) {
    const bool learns =
        slot.is_buffer ? slot.value.ne(0.5).any().item<bool>() : slot.value.grad().defined();
    EXPECT_EQ(learns, !is_within(slot.name, {variant.backbone_scope})) << slot.name;
  }
  const Record sample = network.prepare(boxes_sample(50, 40, {5, 5, 30, 30}, {0}), {}, true).at(0);
  EXPECT_EQ(field(outputs, "class_logits").size(1), field(sample, "anchor_labels").size(0));
}

TEST_P(SsdFamily, WeightsForOtherClassesNeedTheirPredictionLayersLeftOut) {
  std::map<std::string, std::vector<int64_t>> shapes;
  const Network trained = network_of(on_data(variant.plugin));
  for (const Slot& slot : trained.model().state().slots()) {
    if (slot.shape.size() == 1 || slot.name.starts_with("multi_box."))
      shapes[slot.name] = slot.shape;
  }
  const auto with_flags = [&, file = file_of(shapes)](const std::string& filter) {
    std::vector<Setting> settings{{"data.path", "absent", ""}};
    for (const Alias& alias : registry.plugin(variant.plugin).manifest.aliases) {
      if (alias.flag != "pre_trained" && alias.flag != "filter_weight") continue;
      std::ranges::move(alias.translate(alias.flag == "pre_trained" ? file : filter),
                        std::back_inserter(settings));
    }
    return Recipe::for_plugin(variant.plugin, to_tree(settings), registry);
  };
  EXPECT_THAT(refusal([&] { loaded(with_flags("False"), "[a, b, c]"); }),
              AllOf(HasSubstr("trained for 2 classes, and the model is built for 3"),
                    HasSubstr("--filter_weight True")));
  const Strings taken = loaded(with_flags("True"), "[a, b, c]");
  EXPECT_EQ(std::ssize(taken), std::ssize(shapes) - variant.prediction_tensors);
  EXPECT_THAT(taken, Not(Contains(::testing::ContainsRegex("(loc|cls)_layers"))));
}

class SsdParity : public HostTest, public ::testing::WithParamInterface<const char*> {};

INSTANTIATE_TEST_SUITE_P(All, SsdParity,
                         ::testing::Values("ssd_mobilenet_v2", "ssd_vgg16", "ssd_mobilenet_v1_fpn",
                                           "ssd_resnet50_fpn"),
                         [](const auto& info) { return info.param; });

TEST_P(SsdParity, WithCompatMatchesTheOriginalInMindSpore) {
  const Json golden = Json::parse(
      read_text(fmt::format("{}/tests/parity/{}.json", TOOLKIT_SOURCE_FOLDER, GetParam())));
  const Json& shape = golden["input_shape"];
  Model model(session, {{"use", GetParam()}, {"compat", true}},
              {{"classes", {"a", "b"}}, {"channels", 3}, {"input_size", {shape[2], shape[3]}}});
  expect_golden(model, golden);
}

class SsdVariants : public SsdTest {};

TEST_F(SsdVariants, TheFirstAnchorsOfACellHaveTheOriginalsSizes) {
  // The input's side, the first map's side, and each anchor's height and width.
  for (const auto& [plugin, side, cells, sizes] :
       {std::tuple{"ssd300", 300, 19, Numbers{30, 30, 42.4264, 84.8528, 84.8528, 42.4264}},
        {"ssd_vgg16", 300, 38, {30, 30, 42.4264, 84.8528, 84.8528, 42.4264}},
        {"ssd_mobilenet_v1_fpn", 640, 80, {32, 32, 45.2548, 45.2548, 22.6274, 45.2548}},
        {"ssd_resnet50_fpn",
         640,
         80,
         {32, 32, 45.2548, 45.2548, 22.6274, 45.2548, 32, 64, 45.2548, 22.6274, 64, 32}}}) {
    const Network network = network_of(on_data(plugin));
    const double center = 9.5 * side / cells;
    for (int64_t i = 0; i < std::ssize(sizes) / 2; ++i) {
      const double down = sizes[2 * i] / 2;
      const double right = sizes[2 * i + 1] / 2;
      const Numbers box{center - right, center - down, center + right, center + down};
      const Record sample = network.prepare(boxes_sample(side, side, box, {1}), {}, true).at(0);
      const int64_t anchor = (9 * cells + 9) * (side == 300 ? 3 : 6) + i;
      EXPECT_EQ(field(sample, "anchor_labels")[anchor].item<int>(), 2) << plugin << i;
      EXPECT_THAT(numbers(field(sample, "anchor_offsets")[anchor]), Near({0, 0, 0, 0}, 1e-3));
    }
  }
}

TEST_F(SsdVariants, TheRecipesAreTheOriginals) {
  for (const auto& [plugin, expected] :
       {std::pair{"ssd_resnet34", Numbers{0.75, 0.001, 0.001, 4e-5, 0}},
        {"ssd300", {0.75, 0.001, 0.001, 1.5e-4, 0}},
        {"ssd_vgg16", {0.75, 0.001, 0.001, 1.5e-4, 0}},
        {"ssd_mobilenet_v1_fpn", {0.25, 0.01333, 0, 4e-5, 1}},
        {"ssd_resnet50_fpn", {0.25, 0.01333, 0, 4e-4, 1}}}) {
    Numbers found;
    for (const char* key : {"loss.alpha", "schedule.warmup_lr", "schedule.final_fraction",
                            "optimizer.weight_decay", "train.clip_norm"}) {
      found.push_back(on_data(plugin).get<double>(key));
    }
    EXPECT_EQ(found, expected) << plugin;
  }
}

TEST_F(SsdVariants, BackbonesTakeTimmsAndTorchvisionsNames) {
  struct Case {
    std::string plugin;
    std::string options;
    std::string theirs;
    int64_t size;
    Strings ours;
  };
  const Strings twice{"backbone.expand_layer_conv_13.features.1.bias",
                      "backbone.features_2.0.conv.0.features.1.bias"};
  for (const auto& [plugin, options, theirs, size, ours] : std::vector<Case>{
           {"ssd300", "{}", "blocks.5.0.bn1.bias", 576, twice},
           {"ssd300", "{}", "features.14.conv.0.1.bias", 576, twice},
           {"ssd300", "{}", "features.1.conv.2.bias", 16, {"backbone.features_1.1.conv.2.bias"}},
           {"ssd_vgg16", "{}", "features.28.bias", 512, {"backbone.b5.4.bias"}},
           {"ssd_vgg16", "{batch_norm: true}", "features.41.bias", 512, {"backbone.b5.7.bias"}},
           {"ssd_mobilenet_v1_fpn",
            "{}",
            "blocks.3.5.bn2.bias",
            512,
            {"feature_extractor.mobilenet_v1.network.22.1.bias"}},
           {"ssd_resnet50_fpn",
            "{}",
            "layer4.0.downsample.1.bias",
            2048,
            {"feature_extractor.resnet.layer4.0.down_sample_layer.1.bias"}}}) {
    const std::string keys =
        fmt::format("model: {}, backbone: {}", options, file_of({{theirs, {size}}}));
    EXPECT_EQ(loaded(on_data(plugin, keys)), ours) << theirs;
  }
}

/// tests/parity/mindspore_files.py wrote these files.
class MindSporeFiles : public HostTest {
 protected:
  static std::string file(const std::string& name) {
    return TOOLKIT_SOURCE_FOLDER "/tests/parity/mindspore_files/" + name;
  }
  std::string why_not(const std::string& bytes) {
    return refusal([&] { load_any_weights(session, scratch.write("bad.ckpt", bytes)); });
  }
  static Numbers quarters(size_t count) {
    Numbers values;
    while (values.size() < count) values.push_back(static_cast<double>(values.size()) / 4);
    return values;
  }
};

TEST_F(MindSporeFiles, GiveTheirTensorsUnderOurNames) {
  const std::string stem = "feature_extractor.module.";
  for (const char* name : {"training.ckpt", "checksum.ckpt"}) {
    const Checkpoint read = load_any_weights(session, file(name));
    Json shapes;
    for (const auto& [key, value] : read.model) {
      shapes[key.substr(key.starts_with(stem) ? stem.size() : 0)] = value.sizes().vec();
      EXPECT_EQ(numbers(value), quarters(value.numel())) << key;
    }
    EXPECT_EQ(shapes, yaml("{bn1.bias: [3], bn1.running_mean: [4], bn1.running_var: [5], "
                           "bn1.weight: [2], conv1.weight: [2, 3, 1, 2], "
                           "multi_box.multi_loc_layers.0.0.weight: [4, 1, 3, 3]}"));
    ASSERT_EQ(read.training.size(), 1);
    EXPECT_EQ(numbers(read.training.at("optimizer/momentum_buffer/" + stem + "bn1.weight")),
              quarters(2));
  }
}

TEST_F(MindSporeFiles, SelectTheOriginalsBehaviourUnlessTheUserSaysOtherwise) {
  const Recipe own(load_any_checkpoint(session, file("training.ckpt")).recipe, registry);
  EXPECT_EQ(own.text("plugin"), "ssd_resnet34");
  EXPECT_EQ(own.get<Numbers>("codec.steps"), (Numbers{7, 15, 30, 60, 100, 300}));
  EXPECT_TRUE(own.get<bool>("codec.compat_nms"));
  EXPECT_TRUE(own.get<bool>("metrics.coco_bbox.compat_images"));

  Json user = yaml("{plugin: ssd_resnet34, codec: {compat_nms: false}}");
  user["weights"] = file("training.ckpt");
  EXPECT_EQ(with_imported_keys(session, user)["codec"],
            yaml("{steps: [7, 15, 30, 60, 100, 300], compat_nms: false}"));
  user["plugin"] = "ssd_vgg16";
  EXPECT_EQ(with_imported_keys(session, user), user);
}

TEST_F(MindSporeFiles, ATensorInSlicesIsJoined) {
  const Checkpoint read = load_any_weights(session, file("sliced.ckpt"));
  EXPECT_THAT(read.model.at("long").sizes().vec(), ElementsAre(3, 200));
  EXPECT_EQ(numbers(read.model.at("long")), quarters(600));
  EXPECT_THAT(refusal([&] { load_any_checkpoint(session, file("sliced.ckpt")); }),
              HasSubstr("knows no such network"));
}

TEST_F(MindSporeFiles, WhatCannotBeReadIsRefusedWithItsReason) {
  for (const char* name : {"aes-gcm.ckpt", "aes-cbc.ckpt"})
    EXPECT_THAT(why_not(read_bytes(file(name))), HasSubstr("bad.ckpt: it is encrypted"));
  std::string changed = read_bytes(file("checksum.ckpt"));
  changed[100] ^= 1;
  EXPECT_THAT(why_not(changed), HasSubstr("checksum does not match"));
  const std::string sliced = read_bytes(file("sliced.ckpt"));
  EXPECT_THAT(why_not(sliced.substr(0, 1200)), HasSubstr("cut short or damaged after"));
  const size_t second_slice = sliced.find("long", 10) - 5;
  EXPECT_THAT(why_not(sliced.substr(0, second_slice)), HasSubstr("disagrees with its"));
  for (const char* text : {"", "<html>Log in</html>"})
    EXPECT_THAT(why_not(text), HasSubstr("no MindSpore checkpoint"));
}

TEST_F(MindSporeFiles, TheSuffixAloneDoesNotMakeOne) {
  write_safetensors(scratch / "other.ckpt", {{{"a", at::ones({2})}}, {}});
  EXPECT_THAT(numbers(load_any_weights(session, scratch / "other.ckpt").model.at("a")),
              ElementsAre(1, 1));
}

TEST_F(MindSporeFiles, TheirScoresLeaveOutImagesWithACrowdOrNoObject) {
  const std::string truth = scratch.write("truth.json", R"(
    {"images": [{"id": 1}, {"id": 2}, {"id": 3}], "categories": [{"id": 1, "name": "a"}],
     "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]},
                     {"image_id": 2, "category_id": 1, "bbox": [0, 0, 9, 9]},
                     {"image_id": 2, "category_id": 1, "bbox": [20, 20, 9, 9], "iscrowd": 1}]})");
  const std::string found = scratch.write("found.json", R"(
    [{"image_id": 3, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9},
     {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.8}])");
  const auto score = [&](bool compat) -> double {
    return Metric(session, {{"use", "coco_bbox"}, {"compat_images", compat}}, Json::object())
        .score_files(truth, found)["AP"];
  };
  EXPECT_NEAR(score(false), 0.5 * 51 / 101, 1e-9);
  EXPECT_NEAR(score(true), 1, 1e-9);
}

}  // namespace
}  // namespace toolkit::test
