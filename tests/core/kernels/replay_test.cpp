// Low precisions and memory in a replay.
#include <future>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/randn.h>

#include "host/graph/calibration.hpp"
#include "host/graph/plan.hpp"
#include "host/graph/predictor.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Replay : public HostTest {
 protected:
  void SetUp() override {
    if (kernels::best_simd() == nullptr) GTEST_SKIP() << "this processor has no kernels of ours";
  }

  Model& model(const std::string& entry, const std::string& description = "{}") {
    Model& made = models_.emplace_back(session, yaml(entry), yaml(description));
    made.state().initialize(1);
    return made;
  }
  Model& scripted(const Strings& lines) {
    return model(to_text({{"use", "scripted"}, {"lines", lines}}));
  }

  static Record images(at::IntArrayRef shape, int seed = 3) {
    return {{{"image", at::randn(shape, at::detail::createCPUGenerator(seed)), TK_ROLE_IMAGE}}, {}};
  }

  static std::string convolution(const char* to, const char* from, int outputs, int inputs,
                                 int side) {
    return fmt::format(
        "{} aten::convolution {} ~[{},{},{},{}] ~[{}] [1,1] [{},{}] [1,1] false [0,0] 1", to, from,
        outputs, inputs, side, side, outputs, side / 2, side / 2);
  }

  /// Each way in which a value passes between layers. Its input is [B, 16, H, 12].
  static Strings crossroads() {
    return {convolution("_a", "x", 24, 16, 3),
            "_b aten::relu _a",
            convolution("_c", "_b", 24, 24, 1),
            "_d aten::add.Tensor _c _b",
            "_e aten::silu _d",
            "_f aten::group_norm _e 24 ~[24] ~[24] 0.001 true",
            "_g aten::max_pool2d _b [3,3] [1,1] [1,1]",
            "_h aten::cat {_e,_f,x,_g,_b} 1",
            convolution("_n", "_b", 16, 24, 3),
            "alone aten::group_norm _n 16 ~[16] ~[16] 0.001 true",
            convolution("joined", "_h", 32, 112, 3),
            convolution("normed", "_f", 16, 24, 1),
            "_i aten::permute joined [0,2,3,1]",
            "_j aten::layer_norm _i [32] ~[32] ~[32] 0.001 true",
            "_k aten::linear _j ~[48,32] ~[48]",
            "_l aten::gelu _k",
            "_m aten::linear _l ~[32,48] ~[32]",
            "tokens aten::add.Tensor _m _i",
            "beside aten::linear _j ~[16,32]"};
  }

  static std::shared_ptr<Calibration> calibrated(const Model& on, const Record& batch) {
    auto calibration = std::make_shared<Calibration>();
    Predictor(on, {.calibrating = calibration.get()}).forward(batch);
    return calibration;
  }

  /// The largest relative error of any output.
  static double error_of(const Record& ours, const Record& exact) {
    double worst = 0;
    for (const Field& output : exact.fields) {
      const at::Tensor& found = field(ours, output.name);
      EXPECT_EQ(found.scalar_type(), at::kFloat);
      const auto error = found.sub(output.tensor).norm().div(output.tensor.norm()).item<double>();
      worst = error <= worst ? worst : error;  // A NaN stays.
    }
    return worst;
  }

  at::NoGradGuard no_grad;

 private:
  std::deque<Model> models_;
};

TEST_F(Replay, BFloat16CostsWhatItsEightBitsDo) {
  if (!serves(kernels::Arithmetic::kBFloat16)) GTEST_SKIP() << "no bfloat16 here";
  const Model& network = scripted(crossroads());
  const Predictor predictor(network, {.precision = ComputePrecision::kBFloat16});
  for (const int64_t height : {9, 20}) {
    const Record batch = images({2, 16, height, 12});
    const double error = error_of(predictor.forward(batch), network.forward(batch, {}));
    EXPECT_GT(error, 5e-4);
    EXPECT_LT(error, 1e-2);
  }
}

TEST_F(Replay, AStoredCalibrationServesOtherShapesAndDataInInt8) {
  if (!serves(kernels::Arithmetic::kInt8)) GTEST_SKIP() << "no int8 here";
  const Model& network = scripted(crossroads());
  const auto stored = calibrated(network, images({16, 16, 20, 12}, 4))->tensors();
  const Predictor predictor(network, {.precision = ComputePrecision::kInt8,
                                      .calibration = std::make_shared<Calibration>(stored)});
  for (const int64_t height : {9, 20}) {
    const Record batch = images({2, 16, height, 12});
    const double error = error_of(predictor.forward(batch), network.forward(batch, {}));
    EXPECT_GT(error, 5e-3);
    EXPECT_LT(error, 6e-2);
  }
}

TEST_F(Replay, ACalibrationSpansAllThatItSawAndKnowsOnlyThoseWeights) {
  const auto layer = [&](const char* factor) -> const Model& {
    return scripted({fmt::format("_w aten::mul.Scalar ~[8,8] {}", factor), "y aten::linear x _w"});
  };
  const Model& network = layer("1");
  Calibration calibration;
  const Predictor watching(network, {.calibrating = &calibration});
  const Record batch = images({1, 4, 4, 8});
  for (const float extreme : {-50.0F, 205.0F, INFINITY, NAN}) {
    field(batch, "image")[0][2][1].fill_(extreme);
    watching.forward(batch);
  }
  const auto quantization = [&](const Model& of) {
    const Recording recording = record(of, batch);
    return calibration.of(recording, recording.steps.back());
  };
  const Quantization expected{1, 50, field(batch, "image").new_ones({8})};
  EXPECT_EQ(quantization(network), expected);
  EXPECT_EQ(quantization(layer("1.000001")), expected);
  EXPECT_EQ(quantization(layer("1.001")), std::nullopt);
  EXPECT_EQ(quantization(layer("-1")), std::nullopt);
  const Predictor stranger(layer("2"), {.precision = ComputePrecision::kInt8,
                                        .calibration = std::make_shared<Calibration>(calibration)});
  EXPECT_THROW(stranger.forward(batch), InputError);

  auto stored = calibration.tensors();
  stored.at("0/range") = stored.at("0/range")[0];
  EXPECT_THROW(Calibration{stored}, InputError);
  stored.erase("0/range");
  EXPECT_THROW(Calibration{stored}, InputError);
}

TEST_F(Replay, AnOutlyingChannelOfTheTokensCostsInt8Little) {
  if (!serves(kernels::Arithmetic::kInt8)) GTEST_SKIP() << "no int8 here";
  const Model& network =
      scripted({"_small aten::mul.Scalar ~[64,1] 0.01", "_rest aten::neg ~[64,63]",
                "_w aten::cat {_small,_rest} 1", "y aten::linear x _w"});
  const Record batch = images({1, 4, 50, 64});
  field(batch, "image").select(3, 0).mul_(100);
  const Predictor predictor(
      network, {.precision = ComputePrecision::kInt8, .calibration = calibrated(network, batch)});
  // With one step for all channels, that of the others would be twice their deviation.
  EXPECT_LT(error_of(predictor.forward(batch), network.forward(batch, {})), 0.1);
}

TEST_F(Replay, ValuesThatAreNotNeededTogetherShareTheirMemory) {
  Strings lines{convolution("_0", "x", 32, 4, 1)};
  for (int i = 1; i <= 10; ++i) {
    lines.push_back(convolution(fmt::format(fmt::runtime(i < 10 ? "_{}" : "y"), i).c_str(),
                                fmt::format("_{}", i - 1).c_str(), 32, 32, 1));
  }
  const Record batch = images({1, 4, 40, 40});
  const int64_t one = int64_t{32} * 40 * 40 * 4;
  const int64_t arena = Predictor(scripted(lines)).plan_for(batch)->arena_bytes();
  EXPECT_GE(arena, 2 * one);
  EXPECT_LT(arena, 2.1 * one);
}

TEST_F(Replay, NoViewIsOverwrittenAndNoOutputByALaterPass) {
  // The schema of `slice` says that it gives a view. Those of `type_as` and `atleast_1d` do not.
  const Model& network =
      scripted({convolution("_a", "x", 8, 4, 1), "_told aten::slice.Tensor _a 1 0 8",
                convolution("_b", "x", 8, 4, 1), "_untold aten::type_as _b x",
                convolution("_c", "x", 8, 4, 1), "kept aten::atleast_1d _c",
                convolution("_d", "x", 8, 4, 1), convolution("_e", "_d", 8, 8, 1),
                convolution("_f", "_e", 8, 8, 1), "y aten::stack {_told,_untold,_f} 0"});
  const Predictor predictor(network);
  const Record first = predictor.forward(images({1, 4, 6, 6}, 1));
  const Record second = predictor.forward(images({1, 4, 6, 6}, 2));
  EXPECT_LT(error_of(first, network.forward(images({1, 4, 6, 6}, 1), {})), 1e-5);
  EXPECT_LT(error_of(second, network.forward(images({1, 4, 6, 6}, 2), {})), 1e-5);
}

TEST_F(Replay, ASumTakesItsAddendsPlaceOnlyIfNothingElseNeedsThat) {
  const Record batch = images({1, 4, 40, 40});
  const auto arena_with = [&](const std::string& before, const std::string& after) {
    const Model& network =
        scripted({convolution("_a", "x", 32, 4, 1), before, convolution("_b", "x", 32, 4, 3),
                  "_c aten::add.Tensor _b _a", "y aten::mul.Tensor _c " + after});
    const Predictor predictor(network);
    EXPECT_LT(error_of(predictor.forward(batch), network.forward(batch, {})), 1e-5) << before;
    return static_cast<double>(predictor.plan_for(batch)->arena_bytes()) / (32 * 40 * 40 * 4);
  };
  EXPECT_LT(arena_with("_other aten::neg _a", "_other"), 1.5);
  EXPECT_GE(arena_with("_other aten::neg _a", "_a"), 2);
  arena_with("_view aten::slice.Tensor _a 1 0 1", "_view");
  arena_with("output aten::slice.Tensor _a 1 0 1", "_c");
}

TEST_F(Replay, ASoftmaxOverAnyAxisIsLibTorchs) {
  const Model& network = scripted({"rows aten::softmax.int x -1", "_t aten::transpose.int x 1 3",
                                   "turned aten::softmax.int _t 3", "down aten::softmax.int x 2"});
  const Record batch = images({2, 4, 130, 37});
  EXPECT_LT(error_of(Predictor(network).forward(batch), network.forward(batch, {})), 1e-6);
}

TEST_F(Replay, PassesOnSeveralThreadsKeepApartInEachPrecision) {
  const Model& network = scripted(crossroads());
  const auto calibration = calibrated(network, images({4, 16, 9, 12}));
  using enum ComputePrecision;
  for (const ComputePrecision precision : {kFloat32, kBFloat16, kInt8}) {
    const Predictor predictor(network, {.precision = precision, .calibration = calibration});
    std::vector<std::future<double>> errors;
    for (int seed = 0; seed < 3; ++seed) {
      const Record batch = images({1, 16, 9, 12}, seed);
      errors.push_back(std::async([&predictor, batch, alone = predictor.forward(batch)] {
        double sum = 0;
        for (int pass = 0; pass < 20; ++pass) sum += error_of(predictor.forward(batch), alone);
        return sum;
      }));
    }
    for (std::future<double>& error : errors) EXPECT_EQ(error.get(), 0);
  }
}

TEST_F(Replay, WeightsThatWereSetAsideStillServeOtherShapesAndTheModel) {
  const std::string entry = "{use: unet_pipe, n_feat: 32, depth: 2}";
  const Model& network = model(entry, "{channels: 4, axes: 2, classes: [a]}");
  const Model& untouched = model(entry, "{channels: 4, axes: 2, classes: [a]}");
  const at::Tensor& weight =
      std::ranges::max_element(network.state().slots(), {}, [](const Slot& slot) {
        return slot.value.numel();
      })->value;
  const void* const place = weight.const_data_ptr();
  const Predictor predictor(network, {.sets_weights_aside = true});
  // The first is too small for Winograd's algorithm, so the second packs the weights anew.
  for (const int64_t side : {8, 64}) {
    const Record batch = images({1, 4, side, side});
    EXPECT_LT(error_of(predictor.forward(batch), untouched.forward(batch, {})), 1e-4);
    EXPECT_EQ(error_of(network.forward(batch, {}), untouched.forward(batch, {})), 0);
  }
  EXPECT_NE(weight.const_data_ptr(), place);
}

}  // namespace
}  // namespace toolkit::test
