#include "host/network/load.hpp"
#include "host/weights/checkpoint.hpp"
#include "support/golden.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class UNet : public VolumeTest {
 protected:
  Model model(const std::string& options, int axes = 3) {
    Json description = registry.component("model", "unet_pipe").description;
    description["axes"] = axes;
    return {session, yaml("{use: unet_pipe, " + options + "}"), description};
  }
  static Record batch(const Sizes& shape) {
    return {{{"image", wave(shape, 0.3).to(at::kFloat)}}, {}};
  }
};

TEST_F(UNet, MatchesTheOriginalInBothModesAndInItsGradients) {
  Model network = model("n_feat: 8");
  expect_golden(network,
                Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/unet_pipe.json")));
}

TEST_F(UNet, HasThePublishedCountsAtAllThreeWidths) {
  EXPECT_EQ(model("").state().parameter_count(), 22'906'650);
  EXPECT_EQ(model("n_feat: 64").state().parameter_count(), 91'604'522);
  EXPECT_EQ(model("n_feat: 128").state().parameter_count(), 214'284'906);
  EXPECT_EQ(model("").state().slots().size(), 90);
}

TEST_F(UNet, WeightsStartWithHesDeviationByTheirSecondDimension) {
  Model network = model("n_feat: 16, depth: 2");
  network.state().initialize(1);
  const Tensors tensors = network.state().tensors();
  const auto deviation = [&](const char* name) { return tensors.at(name).std().item<double>(); };
  EXPECT_NEAR(deviation("encoder_2_Down.conv.0.conv.weight"), std::sqrt(2.0 / (32 * 27)), 1e-3);
  EXPECT_NEAR(deviation("decoder_0_Up.upsample.weight"), std::sqrt(2.0 / (32 * 8)), 2e-3);
}

TEST_F(UNet, ExposesThirtyStagesWithTheFourSkipRoutes) {
  const Model network = model("n_feat: 2");
  const std::vector<Stage>& stages = network.stages();
  ASSERT_EQ(stages.size(), 30);
  EXPECT_EQ(stages[13].name, "decoder_0_Conv1x1x1");
  EXPECT_EQ(stages[28].name, "decoder_4_RELU");
  for (const auto& [from, to] : {std::pair{3, 24}, {5, 20}, {7, 16}, {9, 12}})
    EXPECT_THAT(stages[to].reads, ElementsAre("x", stages[from].writes.at(0)));
}

TEST_F(UNet, InstanceAndGroupNormMakeASampleIndependentOfItsBatchInTwoDimensionsToo) {
  for (const auto& [norm, independent] :
       {std::pair{"instance", true}, {"group", true}, {"batch", false}}) {
    Model network = model(fmt::format("n_feat: 8, depth: 2, norm: {}", norm), 2);
    network.state().initialize(1);
    const auto first = [&](int64_t size) {
      return field(network.forward(batch({size, 1, 16, 24}), {.training = true}), "logits")[0];
    };
    EXPECT_THAT(first(1).sizes(), ElementsAre(10, 16, 24));
    EXPECT_EQ(first(1).allclose(first(3), 1e-4, 1e-4), independent) << norm;
  }
}

TEST_F(UNet, TheSmallestInputTrainsAloneAndAnUnfitOneIsNamed) {
  Model network = model("n_feat: 2");
  network.state().initialize(1);
  EXPECT_THAT(
      field(network.forward(batch({1, 1, 32, 32, 32}), {.training = true}), "logits").sizes(),
      ElementsAre(1, 10, 32, 32, 32));
  EXPECT_THAT(refusal([&] { network.forward(batch({1, 1, 32, 40, 32}), {}); }),
              HasSubstr("multiples of 32, and 40 is not; pad the input to 64"));
  EXPECT_THAT(refusal([&] { model("n_feat: 12, norm: group"); }),
              HasSubstr("8 does not divide 12"));
}

TEST_F(UNet, WeightsLoadWhicheverPartitionsTheyWereSavedFrom) {
  Model network = model("n_feat: 2");
  network.state().initialize(1);
  Safetensors file;
  for (const auto& [name, value] : network.state().tensors())
    file.tensors[fmt::format("partitions.{}.{}", name.starts_with("encoder") ? 0 : 11, name)] =
        value;
  write_safetensors(scratch / "HaN_2_1_150_-1,-1,-1_0.0005_3", file);
  const Checkpoint loaded = load_checkpoint_or_weights(scratch / "HaN_2_1_150_-1,-1,-1_0.0005_3");
  EXPECT_EQ(load_weights(network.state(), loaded.model, Coverage::kWhole, "", *this).taken.size(),
            90);
}

}  // namespace
}  // namespace toolkit::test
