#include "support/golden.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class PoseModels : public HostTest {
 protected:
  Model model(const std::string& entry) {
    return {session, yaml(entry), yaml("input_size: [128, 96]")};
  }
  void expect_original(const std::string& name, int64_t parameters) {
    Model network = model("use: " + name);
    EXPECT_EQ(network.state().parameter_count(), parameters);
    expect_golden(network,
                  Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/" + name + ".json")));
  }
};

TEST_F(PoseModels, FastPoseMatchesTheOriginal) { expect_original("fastpose", 40'577'745); }
TEST_F(PoseModels, SimplePoseMatchesTheOriginal) { expect_original("simplepose", 33'999'697); }
TEST_F(PoseModels, HrNetMatchesTheOriginal) { expect_original("hrnet", 28'536'113); }
TEST_F(PoseModels, FastPoseDucMatchesTheOriginal) {
  expect_original("fastpose_duc", 57'853'777);
  EXPECT_EQ(model("{use: fastpose_duc, depth: 152, trunk: se}").state().parameter_count(),
            83'199'825);
}

TEST_F(PoseModels, OnlyWhatImageNetFilesHaveIsTheBackbone) {
  Model network = model("{use: fastpose, deformable_stages: [2, 3, 4], skeleton: halpe26}");
  EXPECT_EQ(network.state().slots().size(), 348 + 2 * 13);
  EXPECT_EQ(std::ranges::count_if(network.state().slots(),
                                  [](const Slot& slot) { return slot.backbone_name.has_value(); }),
            318);
  network.state().initialize(1);
  const Record batch{{{"image", wave({1, 3, 64, 32}, 0.3).to(at::kFloat)}}, {}};
  EXPECT_THAT(field(network.forward(batch, {}), "heatmaps").sizes(), ElementsAre(1, 26, 16, 8));

  const Model hrnet = model("{use: hrnet, pretrained_layers: [conv1]}");
  for (const Slot& slot : hrnet.state().slots())
    EXPECT_EQ(slot.backbone_name.has_value(), slot.name == "conv1.weight");
}

TEST_F(PoseModels, DeformableConvolutionAgreesWithTorchvisionBothWays) {
  const auto some = [](const at::Tensor& values) {
    return numbers(values.flatten().slice(0, 0, INT64_MAX, 7));
  };
  for (const Json& expected :
       Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/deform_conv.json"))) {
    Record batch{{{"stride", tensor({expected["stride"].get<double>()}, {1})}}, {}};
    for (const auto& [name, shape] : expected["shapes"].items())
      batch.set({name, wave(shape, 0.7).mul(2).add(0.01).to(at::kFloat).requires_grad_()});
    const at::Tensor y = field(model("use: deform").forward(batch, {}), "y");
    EXPECT_THAT(some(y), Near(expected["y"], 1e-4));
    y.square().mean().backward();
    for (const auto& [name, gradient] : expected["gradients"].items())
      EXPECT_THAT(some(field(batch, name).grad()), Near(gradient, 1e-4)) << name;
  }
}

}  // namespace
}  // namespace toolkit::test
