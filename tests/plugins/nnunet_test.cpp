// The figures are nnU-Net's own, from tests/parity/nnunet_figures.py.
#include "support/golden.hpp"

namespace toolkit::test {
namespace {

class NnUNet : public HostTest {
 protected:
  static constexpr const char* kUneven =
      "features: [4, 8, 12, 12], kernels: [1,3,3, 3,3,3, 3,3,3, 3,3,3], "
      "strides: [1,1,1, 1,2,2, 2,2,2, 2,2,1]";

  Model model(const std::string& options, int axes = 3) {
    return {session, yaml("{use: nnunet, " + options + "}"),
            Json{{"axes", axes}, {"channels", 2}, {"classes", Strings{"a", "b"}}}};
  }

  static Json figures(const std::string& name) {
    return Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/nnunet_" + name + ".json"));
  }

  /// The mean over two samples, whose gradients are left in the outputs.
  double loss_of(const Record& outputs, const Record& batch, bool batch_dice) {
    const Loss loss(session, {{"use", "dice_ce"}, {"batch_dice", batch_dice}},
                    yaml("{classes: [a, b]}"));
    const Record terms = loss.sum(outputs, batch, {.training = true});
    const at::Tensor total = field(terms, "dice").add(field(terms, "cross_entropy")).div(2);
    total.backward();
    return total.item<double>();
  }

  static Field logits(const std::string& name, at::IntArrayRef shape) {
    return {name, formula_noise(name, shape).mul(3).to(at::kFloat).requires_grad_()};
  }

  /// With the labels 0 to 2, and ignored voxels.
  static at::Tensor mask() {
    const at::Tensor labels = formula_noise("mask", {2, 1, 6, 12, 8}).mul(2).add(2).to(at::kByte);
    return labels.masked_fill(labels.eq(3), 255);
  }
};

TEST_F(NnUNet, ThePlainNetworkIsItsAuthorsWithStridesAndKernelsForEachAxis) {
  Model network = model(kUneven);
  expect_golden(network, figures("plain"));
}

TEST_F(NnUNet, TheResidualNetworkIsItsAuthorsInThreeDimensionsAndInTwo) {
  Model volumes = model(std::string("encoder: residual, ") + kUneven);
  expect_golden(volumes, figures("residual"));
  Model pictures = model(
      "encoder: residual, features: [4, 6, 8, 10], kernels: [3, 5, 3, 3], strides: [1, 2, 1, 2], "
      "blocks: [2, 1, 2, 1], decoder_blocks: [3, 2, 1]",
      2);
  expect_golden(pictures, figures("residual_2d"));
}

TEST_F(NnUNet, WeightsStartAsHesAndAResidualBlockAsItsShortcut) {
  Model network = model("encoder: residual, features: [16, 32]");
  network.state().initialize(1);
  const Tensors tensors = network.state().tensors();
  const auto deviation = [&](const char* name) { return tensors.at(name).std().item<double>(); };
  EXPECT_NEAR(deviation("encoder.stages.1.blocks.0.conv1.conv.weight"), std::sqrt(2.0 / (16 * 27)),
              2e-3);
  EXPECT_NEAR(deviation("decoder.transpconvs.0.weight"), std::sqrt(2.0 / (16 * 8)), 5e-3);
  EXPECT_EQ(tensors.at("encoder.stages.1.blocks.2.conv2.norm.weight").count_nonzero().item<int>(),
            0);
}

TEST_F(NnUNet, OptionsAndInputsThatDoNotFitAreNamed) {
  for (const auto& [options, message] :
       {std::pair("features: [8]", "from 2 to 10 values"),
        {"strides: [1, 2]", "one for each stage (5), or for each axis of each (15)"},
        {"decoder_blocks: [1]", "decoder_blocks has 1 values, but needs 4"},
        {"features: [8, 8], kernels: [3, 2]", "must be odd"},
        {"features: [8, 8], strides: [2, 2]", "1 in the first stage"}}) {
    EXPECT_THAT(refusal([&] { model(options); }), HasSubstr(message));
  }
  Model network = model(kUneven);
  network.state().initialize(1);
  const Record batch{{{"image", formula_noise("x", {1, 2, 4, 12, 4}).to(at::kFloat)}}, {}};
  EXPECT_THAT(refusal([&] { network.forward(batch, {}); }),
              HasSubstr("axis 1 must be a multiple of 8, and 12 is not; pad the input to 16"));
}

TEST_F(NnUNet, TheLossIsItsAuthorsPlusOneWithDeepSupervisionAndIgnoredVoxels) {
  for (const Json& expected : figures("loss")) {
    Record outputs;
    for (const Json& shape : expected["levels"]) {
      outputs.set(logits(fmt::format("level_{}", outputs.fields.size()),
                         shape.get<std::vector<int64_t>>()));
    }
    EXPECT_NEAR(loss_of(outputs, {{{"mask", mask()}}, {}}, expected["batch_dice"]),
                expected["loss"].get<double>() + 1, 1e-5);
    for (size_t i = 0; i < outputs.fields.size(); ++i) {
      const Json& gradient = expected["gradients"][i];
      expect_gradient(outputs.fields[i].name, outputs.fields[i].tensor.grad(), gradient,
                      1e-4 * gradient[0].get<double>());
    }
  }
}

TEST_F(NnUNet, TheLossTeachesNothingOfASampleWithoutAnnotations) {
  const Record outputs{{logits("logits", {2, 3, 6, 12, 8})}, {}};
  loss_of(outputs, {{{"mask", mask()}, {"annotated", tensor({1, 1, 0, 0}, {2, 2}, at::kByte)}}, {}},
          /*batch_dice=*/true);
  const at::Tensor gradient = field(outputs, "logits").grad();
  EXPECT_GT(gradient[0].count_nonzero().item<int>(), 0);
  EXPECT_EQ(gradient[1].count_nonzero().item<int>(), 0);
}

}  // namespace
}  // namespace toolkit::test
