#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/randn.h>
#include <torch/csrc/autograd/function.h>

#include "host/graph/lowering.hpp"
#include "host/graph/plan.hpp"
#include "host/graph/predictor.hpp"
#include "host/kernels/layout.hpp"
#include "host/kernels/rmsprop.hpp"
#include "host/ops/device.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Fusion : public HostTest {
 protected:
  void SetUp() override {
    if (kernels::best_simd() == nullptr) GTEST_SKIP() << "this processor has no kernels of ours";
  }
  void TearDown() override { kernels::allow_own_kernels(true); }

  /// Its norms have statistics, scales and shifts that matter.
  Model& model(const std::string& entry, const std::string& description = "{}") {
    model_.emplace(session, yaml(entry), yaml(description)).state().initialize(1);
    const at::NoGradGuard no_grad;
    at::Generator generator = at::detail::createCPUGenerator(2);
    for (const Slot& slot : model_->state().slots()) {
      if (slot.shape.size() == 1) slot.value.add_(at::randn(slot.shape, generator), 0.1);
    }
    return *model_;
  }

  static Record images(at::IntArrayRef shape) {
    return {{{"image", at::randn(shape, at::detail::createCPUGenerator(3)), TK_ROLE_IMAGE}}, {}};
  }

  /// Outputs, gradients and buffers after one pass of the model "fusions".
  Tensors after_step(bool own_kernels, bool training) {
    kernels::allow_own_kernels(own_kernels);
    const Model& fusions = model("{use: fusions}");
    const Record batch = images({2, 18, 17, 21});
    const at::Tensor& input = field(batch, "image").requires_grad_();
    Tensors results;
    for (const Field& output : fusions.forward(batch, {.training = training}).fields) {
      // Cubed, so that the gradient is 0 at the corners, where rounding decides the slope.
      output.tensor.pow(3).mul(output.tensor.sub(6).square()).mean().backward({}, true);
      results[output.name] = output.tensor;
    }
    results["input's gradient"] = input.grad();
    for (const Slot& slot : fusions.state().slots()) {
      // In training, a norm takes away the bias before it, whose gradient is then only rounding.
      if (training && slot.name == "point.bias") continue;
      results[slot.name] = slot.is_buffer ? slot.value : slot.value.grad();
    }
    return results;
  }

  static void expect_agreement(const at::Tensor& ours, const at::Tensor& reference,
                               const std::string& name) {
    ASSERT_EQ(ours.sizes(), reference.sizes()) << name;
    const at::Tensor exact = reference.to(at::kDouble);
    EXPECT_LE(exact.sub(ours).norm().item<double>(), 1e-4 * exact.norm().item<double>()) << name;
  }

  static void expect_replay_agrees(const Model& eager, const Predictor& predictor,
                                   const Record& batch) {
    kernels::allow_own_kernels(false);
    const at::NoGradGuard no_grad;
    const Record expected = eager.forward(batch, {});
    kernels::allow_own_kernels(true);
    const Record replayed = predictor.forward(batch);
    ASSERT_EQ(replayed.fields.size(), expected.fields.size());
    for (const Field& output : expected.fields) {
      expect_agreement(field(replayed, output.name), output.tensor, output.name);
      EXPECT_EQ(replayed.find(output.name)->role, output.role);
    }
  }

  /// The actions of the replay of a scripted model, but for the product that it begins with.
  size_t actions_of(const Strings& lines) {
    SCOPED_TRACE(join(lines, "; "));
    const Model& scripted = model(to_text({{"use", "scripted"}, {"lines", lines}}));
    const Predictor predictor(scripted);
    const Record batch = images({2, 4, 5, 6});
    expect_replay_agrees(scripted, predictor, batch);
    const auto plan = predictor.plan_for(batch);
    return plan == nullptr ? 0 : plan->action_count() - 1;
  }

 private:
  std::optional<Model> model_;
};

TEST_F(Fusion, ChangesNoOutputGradientOrStatisticOfAStep) {
  for (const bool training : {true, false}) {
    const Tensors ours = after_step(true, training);
    const Tensors reference = after_step(false, training);
    for (const auto& [name, expected] : reference) expect_agreement(ours.at(name), expected, name);
    EXPECT_THAT(ours.at("residual").grad_fn()->name(), ::testing::HasSubstr("NormFunction"));
    EXPECT_THAT(reference.at("residual").grad_fn()->name(), ::testing::HasSubstr("Relu"));
  }
}

TEST_F(Fusion, AReplayGivesTheModelsOutputsForEachShape) {
  const Model& fusions = model("{use: fusions}");
  const Predictor predictor(fusions);
  for (const int64_t side : {20, 3, 33, 20})
    expect_replay_agrees(fusions, predictor, images({side % 3 + 1, 18, side, side + 1}));
  const Record batch = images({1, 18, 8, 8});
  ASSERT_NE(predictor.plan_for(batch), nullptr);
  EXPECT_EQ(predictor.plan_for(batch), predictor.plan_for(batch));
  // One puts the image's channels last. The rest are counted from the fixture, line by line: 1 + 2
  // + 1 + 1 + 3 + 3 + 3 + 4 + 3 + 2 + 2 + 3 + 2.
  EXPECT_EQ(predictor.plan_for(batch)->action_count(), 31);
}

TEST_F(Fusion, AnActivationAScaleAndAShiftJoinAnyLayerBeforeThem) {
  for (const char* layer :
       {"convolution x ~[4,4,3,3] ~[4] [1,1] [1,1] [1,1] false [0,0] 1",
        "convolution x ~[4,1,3,3] none [2,2] [1,1] [1,1] false [0,0] 4",
        "convolution x ~[4,4,1,1] ~[4] [2,2] [0,0] [1,1] true [1,1] 1",
        "batch_norm x ~[4] ~[4] ~[4] ~[4] false 0.1 0.001 true", "linear x ~[9,6] ~[9]"}) {
    for (const char* activation : {"relu", "silu"}) {
      EXPECT_EQ(
          actions_of({fmt::format("_a aten::{}", layer), fmt::format("_b aten::{} _a", activation),
                      "_c aten::mul.Tensor _b ~[1]", "y aten::add.Tensor _c ~[1]"}),
          1)
          << layer;
    }
  }
}

TEST_F(Fusion, WhatIsNoPlainScaleAndThenShiftStaysApart) {
  const auto after_layer = [&](const std::string& first, const std::string& second) {
    return actions_of({"_a aten::linear x ~[6,6]", "_b aten::" + first, "y aten::" + second});
  };
  EXPECT_EQ(after_layer("add.Tensor x _a", "silu _b"), 1);
  EXPECT_EQ(after_layer("add.Tensor _a ~[1]", "mul.Tensor _b ~[1]"), 2);
  EXPECT_EQ(after_layer("mul.Tensor _a ~[1]", "silu _b"), 2);
  EXPECT_EQ(after_layer("mul.Tensor _a ~[1]", "add.Tensor _b x"), 2);
  EXPECT_EQ(after_layer("silu _a", "mul.Tensor _b ~[6]"), 2);
  EXPECT_EQ(after_layer("silu _a", "mul.Tensor _b ~[1,1,1,1,1]"), 2);
  EXPECT_EQ(after_layer("silu _a", "add.Tensor _b ~[1] 2"), 2);
  EXPECT_EQ(after_layer("mul.Tensor _a ~[1]", "add.Tensor _b _a"), 3);
}

TEST_F(Fusion, ALinearLayerTakesAFactorForEachChannelAndThenASumOrGelu) {
  EXPECT_EQ(actions_of({"_a aten::linear x ~[6,6] ~[6]", "_b aten::mul.Tensor _a ~[6]",
                        "y aten::add.Tensor x _b"}),
            1);
  for (const char* width : {"9", "32"}) {
    EXPECT_EQ(
        actions_of({fmt::format("_a aten::linear x ~[{0},6] ~[{0}]", width), "y aten::gelu _a"}),
        1);
  }
  EXPECT_EQ(actions_of({"_a aten::linear x ~[6,6]", "_b aten::add.Tensor x _a", "y aten::gelu _b"}),
            2);
  EXPECT_EQ(actions_of({"_a aten::linear x ~[6,6]", "y aten::mul.Tensor _a ~[5,1]"}), 2);
}

TEST_F(Fusion, LinearLayersOnPartsOfOneWeightAreKeptApart) {
  EXPECT_EQ(actions_of({"_w aten::neg ~[6,6]", "_top aten::slice.Tensor _w 0 0 3",
                        "_rest aten::slice.Tensor _w 0 3 6", "a aten::linear x _top",
                        "b aten::linear x _rest", "c aten::linear x _w"}),
            3);
}

TEST_F(Fusion, ThePartsOfAConcatenationAreWrittenIntoIt) {
  const Strings lines{
      "_wide aten::convolution x ~[19,4,1,1] ~[19] [1,1] [0,0] [1,1] false [0,0] 1",
      "direct aten::silu _wide",
      "winograd aten::convolution direct ~[9,19,3,3] none [1,1] [1,1] [1,1] false [0,0] 1",
      "_deep aten::convolution winograd ~[9,1,3,3] none [1,1] [1,1] [1,1] false [0,0] 9",
      "depthwise aten::add.Tensor _deep winograd",
      "_half aten::max_pool2d direct [2,2]",
      "spread aten::convolution _half ~[19,5,2,2] none [2,2] [0,0] [1,1] true [0,0] 1",
      "pooled aten::max_pool2d depthwise [3,3] [1,1] [1,1]",
      "_fixed aten::neg ~[2,3,24,20]",
      "whole aten::cat {direct,x,winograd,depthwise,_fixed,spread,pooled,direct} 1",
      "again aten::cat {pooled,spread} -3",
      "taller aten::cat {pooled,depthwise} 2"};
  const Model& scripted = model(to_text({{"use", "scripted"}, {"lines", lines}}));
  const Predictor predictor(scripted);
  const Record batch = images({2, 4, 24, 20});
  expect_replay_agrees(scripted, predictor, batch);
  const Record outputs = predictor.forward(batch);
  for (const char* part : {"direct", "winograd", "depthwise", "spread", "pooled"})
    EXPECT_TRUE(field(outputs, part).is_alias_of(field(outputs, "whole"))) << part;
  EXPECT_FALSE(field(predictor.forward(batch), "whole").is_alias_of(field(outputs, "whole")));
}

TEST_F(Fusion, AReplayPoolsExactlyAsLibTorchDoes) {
  const std::map<std::string, std::vector<int64_t>> cases{
      {"max_pool2d x [3,3] [2,2] [1,1]", {2, 19, 9, 12}},
      {"max_pool2d x [2,2] [1,1]", {1, 16, 7, 5}},
      {"max_pool2d x [2]", {3, 1, 7, 5}},
      {"max_pool2d x [3,2] [2,3] [1,0] [2,1] true", {2, 40, 10, 10}},
      {"max_pool3d x [1,2,2]", {2, 5, 3, 6, 7}},
      {"max_pool3d x [3,3,3] [2,2,2] [1,1,1] [1,1,1] true", {1, 17, 6, 5, 8}}};
  for (const auto& [call, shape] : cases) {
    const Model& scripted =
        model(to_text({{"use", "scripted"}, {"lines", Strings{"y aten::" + call}}}));
    const Record batch = images(shape);
    field(batch, "image").sub_(2).view(-1)[1].fill_(NAN);
    const at::NoGradGuard no_grad;
    const at::Tensor expected = field(scripted.forward(batch, {}), "y");
    const at::Tensor ours = field(Predictor(scripted).forward(batch), "y");
    ASSERT_EQ(ours.sizes(), expected.sizes()) << call;
    EXPECT_TRUE(ours.allclose(expected, 0, 0, /*equal_nan=*/true)) << call;
  }
}

TEST_F(Fusion, APluginsLinearLayerAndSiluTakeOurKernelsInTraining) {
  const Strings lines{"linear aten::linear x ~[9,6] ~[9]",
                      "_a aten::batch_norm x ~[4] ~[4] none none true 0.1 0.001 true",
                      "_b aten::add.Tensor _a x", "silu aten::silu _b"};
  const auto step = [&](bool own_kernels) {
    kernels::allow_own_kernels(own_kernels);
    const Record batch = images({2, 4, 5, 6});
    const at::Tensor& input = field(batch, "image").requires_grad_();
    const Record outputs =
        model(to_text({{"use", "scripted"}, {"lines", lines}})).forward(batch, {.training = true});
    const at::Tensor& silu = field(outputs, "silu");
    EXPECT_EQ(silu.grad_fn()->name().find("NormFunction") != std::string::npos, own_kernels);
    field(outputs, "linear").sin().sum().add(silu.square().sum()).backward();
    return input.grad();
  };
  const at::Tensor ours = step(true);
  expect_agreement(ours, step(false), "input's gradient");
}

TEST_F(Fusion, TheBundledModelsAreReplayed) {
  const std::string task = "{input_size: [64, 64], channels: 3, classes: [a, b]}";
  for (const char* entry : {"{use: ssd_resnet34}", "{use: pranet}", "{use: simplepose}",
                            "{use: fastpose}", "{use: unet_pipe, n_feat: 16, depth: 2}"}) {
    SCOPED_TRACE(entry);
    const Model& bundled = model(entry, task);
    const Predictor predictor(bundled);
    const Record batch = images({2, 3, 64, 64});
    EXPECT_NE(predictor.plan_for(batch), nullptr);
    expect_replay_agrees(bundled, predictor, batch);
  }
}

TEST_F(Fusion, LoweringFoldsNormsAndKeepsTheOutputsInEitherPrecision) {
  const at::NoGradGuard no_grad;
  const auto calls = [](const Recording& recording, const std::string& name) {
    return std::ranges::count(recording.steps, name,
                              [](const Step& step) { return step.operation.operator_name().name; });
  };
  const auto expect_lowered = [&](const Model& eager, const Record& batch) {
    const Record expected = eager.forward(batch, {});
    const Record exact = Plan(lowered(record(eager, batch), at::kCPU, at::kFloat)).run(batch);
    const Record half = Plan(lowered(record(eager, batch), at::kCPU, at::kHalf)).run(batch);
    for (const auto& [name, tensor, role, batching] : expected.fields) {
      expect_agreement(field(exact, name), tensor, name);
      EXPECT_EQ(field(half, name).scalar_type(), at::kFloat) << name;
      EXPECT_LE(field(half, name).sub(tensor).norm().item<double>(),
                5e-3 * tensor.norm().item<double>())
          << name;
    }
  };
  expect_lowered(model("{use: fusions}"), images({2, 18, 9, 10}));

  const Model& poses =
      model("{use: simplepose}", "{input_size: [64, 64], channels: 3, classes: [a]}");
  const Record batch = images({1, 3, 64, 64});
  expect_lowered(poses, batch);
  // Its transposed convolutions have norms too. Only the image and the heatmaps are cast.
  const Recording recording = lowered(record(poses, batch), at::kCPU, at::kHalf);
  EXPECT_EQ(calls(recording, "aten::batch_norm"), 0);
  EXPECT_EQ(calls(recording, "aten::to"), 2);
}

TEST_F(Fusion, AModelThatCannotBeRecordedIsCalledAsItIs) {
  const Model& reads = model("{use: quirks, quirk: reads}");
  const Predictor predictor(reads);
  const Record batch = images({1, 2, 4, 4});
  expect_replay_agrees(reads, predictor, batch);
  EXPECT_EQ(predictor.plan_for(batch), nullptr);
}

TEST_F(Fusion, AWriteInPlaceDoesNotReachBackIntoANorm) {
  const Record batch = images({1, 2, 4, 4});
  const at::Tensor plain = field(model("{use: quirks}").forward(batch, {}), "y");
  expect_agreement(field(model("{use: quirks, quirk: overwritten}").forward(batch, {}), "y"), plain,
                   "y");
}

TEST_F(Fusion, RmsPropAgreesWithItsFormulaOverSeveralTasks) {
  const at::Tensor numbers = field(images({3, 70001}), "image");
  const at::Tensor value = numbers[0].clone();
  const at::Tensor square = numbers[2].square();
  const at::Tensor gradient = numbers[1].add(value, 0.25);
  const at::Tensor next_square = square.mul(0.75).add(gradient.square(), 0.25);
  ASSERT_TRUE(kernels::rmsprop_step(
      {.rate = 0.5, .alpha = 0.75, .complement = 0.25, .epsilon = 0.125, .weight_decay = 0.25},
      value, numbers[1], square));
  expect_agreement(square, next_square, "square");
  expect_agreement(value, numbers[0].sub(gradient.div(next_square.sqrt().add(0.125)), 0.5),
                   "value");
}

TEST_F(Fusion, ReferenceKernelsTurnOffOursAndTheReplay) {
  claim_compute(recipe("fusions", "{kernels: reference}"), registry);
  EXPECT_FALSE(kernels::own_kernels_in_use());
  EXPECT_EQ(Predictor(model("{use: fusions}")).plan_for(images({1, 18, 4, 4})), nullptr);
  claim_compute(recipe("fusions"), registry);
  EXPECT_TRUE(kernels::own_kernels_in_use());
}

}  // namespace
}  // namespace toolkit::test
