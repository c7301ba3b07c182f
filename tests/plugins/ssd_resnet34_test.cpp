#include <ATen/ops/zeros.h>

#include "host/network/network.hpp"
#include "support/golden.hpp"

namespace toolkit::test {
namespace {

class SsdResNet34 : public HostTest {
 protected:
  Json for_coco(const std::string& changes = "{}") const {
    return overlay(registry.component("model", "ssd_resnet34").description, yaml(changes));
  }
  Json entry{{"use", "ssd_resnet34"}};
};

TEST_F(SsdResNet34, HasThePublishedParametersTensorsAndMaps) {
  const Model model(session, entry, for_coco());
  EXPECT_EQ(model.state().parameter_count(), 12'703'542);
  EXPECT_EQ(model.state().slots().size(), 239);
  Strings grids;
  for (const Json& grid : model.description()["anchor_grids"]) {
    grids.push_back(fmt::format("{}x{}x{}", to_text(grid["height"]), to_text(grid["width"]),
                                to_text(grid["anchors"])));
  }
  EXPECT_THAT(grids, ElementsAre("38x38x4", "19x19x6", "10x10x6", "5x5x6", "3x3x4", "1x1x4"));
}

TEST_F(SsdResNet34, MatchesItsPyTorchTwin) {
  const Json golden =
      Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/ssd_resnet34.json"));
  const Json& shape = golden["input_shape"];
  Model model(session, entry,
              {{"classes", {"a", "b"}}, {"channels", 3}, {"input_size", {shape[2], shape[3]}}});
  expect_golden(model, golden);
}

TEST_F(SsdResNet34, OnlyBatchNormIsExemptFromDecay) {
  const Model model(session, entry, for_coco());
  for (const Slot* slot : model.state().trainable()) {
    const bool is_convolution = slot->shape.size() == 4 || slot->name.ends_with(".3.bias");
    EXPECT_EQ(slot->decays, is_convolution) << slot->name;
  }
}

TEST_F(SsdResNet34, ClassesStartAtThePrior) {
  Model model(session, entry, for_coco("classes: [a, b]"));
  model.state().initialize(1);
  const at::Tensor bias = model.state().tensors().at("multi_box.multi_cls_layers.0.3.bias");
  EXPECT_THAT(numbers(bias.sigmoid().slice(0, 3, 9)), Near({0.99, 0.01, 0.01, 0.99, 0.01, 0.01}));
}

TEST_F(SsdResNet34, AnyInputSizeGivesOneOutputForEachAnchorEvenInABatchOfOne) {
  for (const auto& [height, width] : {std::pair{16, 16}, {33, 47}, {20, 330}, {97, 64}}) {
    const Json description =
        for_coco(fmt::format("{{classes: [a], input_size: [{}, {}]}}", height, width));
    Network network(session, recipe("ssd_resnet34"), description);
    network.model().state().initialize(1);
    const Record sample =
        network.prepare(boxes_sample(50, 40, {5, 5, 30, 30}, {0}), {}, true).at(0);
    const Record outputs = network.model().forward(
        {{{"image", at::zeros({1, 3, height, width})}}, {}}, {.training = true});
    EXPECT_EQ(field(outputs, "class_logits").size(1), field(sample, "anchor_labels").size(0))
        << height;
  }
}

TEST_F(SsdResNet34, TheDefaultAnchorScalesAreThePublishedOnes) {
  const Network network(session, recipe("ssd_resnet34"), for_coco());
  // A box that is exactly the first anchor of a level's central cell is matched with offsets of 0.
  for (const auto& [side, anchor] :
       {std::pair{105.0, 5776 + (9 * 19 + 9) * 6}, {195.0, 8542 + 12 * 6}, {285.0, 8728}}) {
    const double low = 150 - side / 2;
    const Record sample =
        network.prepare(boxes_sample(300, 300, {low, low, low + side, low + side}, {4}), {}, true)
            .at(0);
    ASSERT_EQ(field(sample, "anchor_labels").size(0), 8732);
    EXPECT_EQ(field(sample, "anchor_labels")[anchor].item<int>(), 5);
    EXPECT_THAT(numbers(field(sample, "anchor_offsets")[anchor]), Near({0, 0, 0, 0}));
  }
}

}  // namespace
}  // namespace toolkit::test
