// DETR, D-FINE and RF-DETR, from small folders as transformers saves them.
#include "host/network/network.hpp"
#include "support/query_test.hpp"

namespace toolkit::test {
namespace {

class QueryModels : public QueryTest {
 protected:
  Network& open(const std::string& name, const Strings& frozen = {}) {
    golden = figures_of(name);
    const Checkpoint checkpoint = open_folder(golden["documents"], tensors_of(golden));
    Network& network =
        network_.emplace(session, Recipe(checkpoint.recipe, registry), checkpoint.description);
    network.model().state().freeze(frozen);
    network.model().state().initialize(0);
    for (const auto& [tensor_name, value] : network.model().state().tensors()) {
      if (value.is_floating_point()) value.copy_(checkpoint.model.at(tensor_name));
    }
    return network;
  }

  static Field input_of(const Json& figures) {
    const auto shape = figures["input_shape"].get<std::vector<int64_t>>();
    return image_field(formula_noise("input", shape).to(at::kFloat));
  }

  void expect_prediction(const Network& network) {
    const Record prepared = network.prepare(boxes_sample(101, 75, {}, {}), {}, false).at(0);
    expect_outputs({{*prepared.image()}, {}}, golden["prepared"], 1e-5);
    Record outputs = network.model().forward({{input_of(golden)}, {}}, {});
    if (outputs.find("mask_queries") != nullptr) {
      const at::Tensor features = field(outputs, "mask_features");
      const at::Tensor masks = field(outputs, "mask_queries").matmul(features.flatten(2));
      outputs.fields.resize(2);
      outputs.set({"masks", masks.unflatten(2, features.sizes().slice(2))});
    }
    expect_outputs(outputs, golden["eval"], 1e-4);
  }

  void expect_step(const Model& model, const std::string& loss) {
    const Json& step = golden["train"];
    Batch batch = batch_of(step["targets"]);
    batch.record.set(input_of(step));
    batch.record = model.prepare(batch.record, {.training = true});
    const Record outputs = model.forward(batch.record, {.training = true});
    expect_terms(loss, outputs, batch, step["terms"], model.description()).backward();
    EXPECT_EQ(model.state().trainable().size(), step["gradients"].size());
    for (const Slot* slot : model.state().trainable()) {
      // Rounding may take a ReLU across its kink, and leaves a little of a gradient that cancels.
      const Json& expected = step["gradients"].at(slot->name);
      expect_gradient(slot->name, slot->value.grad(), expected,
                      0.01 * expected[0].get<double>() + 1e-3);
    }
  }

  Json golden;

 private:
  std::optional<Network> network_;
};

TEST_F(QueryModels, DetrPreparesAndPredictsAsTransformersDoes) { expect_prediction(open("detr")); }

TEST_F(QueryModels, DetrOnTransformersOwnResNetDoesToo) {
  expect_prediction(open("detr_own_resnet"));
}

TEST_F(QueryModels, DetrTrainsEveryLayerWithoutNormalisingWhatTheNextOneGets) {
  expect_step(open("detr", {"backbone"}).model(), "detr_loss");
}

TEST_F(QueryModels, DfinePreparesAndPredictsAsTransformersDoes) {
  expect_prediction(open("dfine"));
}

TEST_F(QueryModels, DfinesTrainingStepIsItsAuthorsWithItsDenoising) {
  expect_step(open("dfine").model(), "dfine_loss");
}

TEST_F(QueryModels, DfinesSizesHaveThePublishedNumbersOfParameters) {
  const Json& coco = registry.component("model", "dfine").description;
  for (const auto& [size, published] : {std::pair("nano", 3'770'421),
                                        {"small", 10'309'605},
                                        {"medium", 19'563'368},
                                        {"large", 31'244'152},
                                        {"xlarge", 62'621'560}}) {
    const Model model(session, {{"use", "dfine"}, {"size", size}}, coco);
    // transformers counts the bins' two constants, and not the backbone's batch norms.
    int64_t count = model.state().parameter_count() + 2;
    for (const Slot& slot : model.state().slots()) {
      if (!slot.is_buffer && slot.name.find(".normalization.") != std::string::npos)
        count -= slot.shape.at(0);
    }
    EXPECT_EQ(count, published) << size;
  }
}

TEST_F(QueryModels, RfdetrPreparesAndPredictsAsTransformersDoesWithCocos91Rows) {
  expect_prediction(open("rfdetr"));
}

TEST_F(QueryModels, RfdetrsMasksAreThoseOfTransformers) { expect_prediction(open("rfdetr_seg")); }

TEST_F(QueryModels, RfdetrsTrainingStepHasItsAuthorsLossInEveryGroup) {
  expect_step(open("rfdetr_seg").model(), "rfdetr_loss");
}

TEST_F(QueryModels, RfdetrsSizesHaveThePublishedNumbersOfParameters) {
  Json description = registry.component("model", "rfdetr").description;
  while (description["classes"].size() < 91)
    description["classes"].push_back(std::to_string(description["classes"].size()));
  for (const auto& [size, millions] : {std::pair("nano", 30.5),
                                       {"small", 32.1},
                                       {"medium", 33.7},
                                       {"large", 33.9},
                                       {"seg-nano", 33.6},
                                       {"seg-small", 33.7},
                                       {"seg-medium", 35.7},
                                       {"seg-large", 36.2},
                                       {"seg-xlarge", 38.1},
                                       {"seg-xxlarge", 38.6}}) {
    const Model model(session, {{"use", "rfdetr"}, {"size", size}}, description);
    EXPECT_NEAR(static_cast<double>(model.state().parameter_count()) / 1e6, millions, 0.05) << size;
  }
}

}  // namespace
}  // namespace toolkit::test
