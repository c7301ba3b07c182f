#include <cmath>

#include "host/pack/open_dataset.hpp"
#include "host/recipe/phases.hpp"
#include "host/train/average.hpp"
#include "host/train/muon.hpp"
#include "host/train/optimizer.hpp"
#include "host/train/pace.hpp"
#include "host/train/schedule.hpp"
#include "host/train/training_step.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

TEST(Schedules, WarmUpIsLinearAndTheCosineEndsAtItsFraction) {
  const Schedule schedule{.name = "cosine",
                          .peak = 0.05,
                          .steps_per_epoch = 10,
                          .epochs = 12,
                          .warmup_epochs = 2,
                          .warmup_lr = 0.001,
                          .final_fraction = 0.001};
  EXPECT_NEAR(schedule.rate(0), 0.001, 1e-12);
  EXPECT_NEAR(schedule.rate(5), 0.001 + 0.049 / 4, 1e-12);
  EXPECT_NEAR(schedule.rate(20), 0.05, 1e-12);
  EXPECT_NEAR(schedule.rate(70), (0.05 + 0.00005) / 2, 1e-12);
  EXPECT_NEAR(schedule.rate(119), 0.00005 + 0.04995 * (1 + std::cos(0.99 * M_PI)) / 2, 1e-12);
}

TEST(Schedules, StepsDropFromTheBaseRateWithoutCompounding) {
  const Schedule listed{
      .name = "step", .peak = 1, .steps_per_epoch = 2, .milestones = {2, 4}, .factor = 0.1};
  const Schedule periodic{
      .name = "step", .peak = 1, .steps_per_epoch = 2, .every = 2, .factor = 0.1};
  const Numbers expected{1, 1, 1, 1, 0.1, 0.1, 0.1, 0.1, 0.01, 0.01};
  for (int step = 0; step < 10; ++step) {
    EXPECT_NEAR(listed.rate(step), expected[step], 1e-12);
    EXPECT_NEAR(periodic.rate(step), expected[step], 1e-12);
  }
}

TEST(Schedules, WarmUpNeverStartsAboveThePeak) {
  EXPECT_EQ((Schedule{.peak = 1e-4, .warmup_epochs = 1, .warmup_lr = 1e-3}.rate(0)), 1e-4);
}

TEST(Schedules, TheCosineBeginsOnlyAfterTheHold) {
  const Schedule schedule{.name = "cosine",
                          .peak = 2,
                          .steps_per_epoch = 10,
                          .epochs = 10,
                          .warmup_epochs = 1,
                          .hold_epochs = 3};
  EXPECT_NEAR(schedule.rate(5), 1, 1e-12);
  for (const int step : {10, 25, 40}) EXPECT_NEAR(schedule.rate(step), 2, 1e-12);
  EXPECT_NEAR(schedule.rate(60), 1.5, 1e-12);
  EXPECT_NEAR(schedule.rate(70), 1, 1e-12);
}

TEST(Paces, EpochsGetTheWholeStepsThatValidationAndCheckpointsLeaveTimeFor) {
  const Pace pace{.sample = 0.5, .validation = 10, .checkpoint = 2};
  const WorkLeft work{.epochs = 4, .samples = 1000, .validations = 2, .samples_per_step = 8};
  EXPECT_EQ(pace.seconds_for(work), 500 + 20 + 8);
  // One more step in each epoch takes 16 s.
  EXPECT_EQ(pace.epoch_samples_for(work, 28 + 160), 80);
  EXPECT_EQ(pace.epoch_samples_for(work, 28 + 167), 80);
  EXPECT_EQ(pace.epoch_samples_for(work, 28 + 169), 88);
  for (const double seconds : {28.0, 0.0, -50.0})
    EXPECT_EQ(pace.epoch_samples_for(work, seconds), 8);
}

using PacedRecipes = HostTest;

TEST_F(PacedRecipes, AnEndlessBudgetStillGivesAValidRecipe) {
  const int64_t samples = Pace{.sample = 1e-6}.epoch_samples_for(
      {.epochs = 1, .samples = 7, .validations = 0, .samples_per_step = 7}, 1e30);
  EXPECT_GT(samples, 1'000'000);
  EXPECT_EQ(samples % 7, 0);
  const Recipe paced(with_epoch_samples(recipe("tiny").tree(), 0, samples), registry);
  EXPECT_EQ(paced.at("train.epoch_samples"), samples);
}

TEST_F(PacedRecipes, ANewLengthHoldsForAllLaterEpochsAndForNoEarlierOne) {
  Json tree = recipe("tiny", "phases: {late: {after: 4, optimizer: {lr: 0.5}}}").tree();
  const auto after_pacing = [&](int64_t after, int64_t samples) {
    tree = with_epoch_samples(tree, after, samples);
    std::map<int64_t, int64_t> lengths;
    const std::vector<PhaseRecipe> phases = phase_recipes({tree, registry}, registry);
    for (const PhaseRecipe& phase : phases)
      lengths[phase.after] = phase.recipe.get<int64_t>("train.epoch_samples");
    EXPECT_EQ(phases.back().recipe.at("optimizer.lr"), 0.5);
    return lengths;
  };
  using Lengths = std::map<int64_t, int64_t>;
  EXPECT_EQ(after_pacing(0, 40), (Lengths{{0, 40}, {4, 40}}));
  EXPECT_EQ(after_pacing(2, 24), (Lengths{{0, 40}, {2, 24}, {4, 24}}));
  EXPECT_EQ(after_pacing(4, 32), (Lengths{{0, 40}, {2, 24}, {4, 32}}));
  // As when a budgeted run's recipe is given a new budget.
  EXPECT_EQ(after_pacing(0, 8), (Lengths{{0, 8}, {2, 8}, {4, 8}}));
}

/// A 4-D weight with decay and a backbone's vector without, both starting at 1.
class Optimizers : public ::testing::Test {
 protected:
  Optimizers() {
    const std::vector<int64_t> shape{1, 2, 1, 2};
    tk_declaration declaration{};
    declaration.struct_size = sizeof(declaration);
    declaration.name = "decayed";
    declaration.shape = shape.data();
    declaration.rank = 4;
    declaration.dtype = TK_FLOAT32;
    declaration.a = 1;
    state.declare(declaration);
    declaration.name = "exempt";
    declaration.backbone_name = "exempt";
    declaration.rank = 1;
    declaration.flags = TK_STATE_NO_DECAY;
    state.declare(declaration);
    state.initialize(0);
  }

  /// The five weights after steps at rate 0.1, in which step t has the gradients t * `slopes`.
  Numbers after(const OptimizerOptions& options, int steps) {
    Optimizer optimizer(options, state.trainable());
    const at::Tensor& decayed = state.slots()[0].value;
    const at::Tensor& exempt = state.slots()[1].value;
    for (int t = 1; t <= steps; ++t) {
      const at::Tensor gradient = tensor(slopes, {5}).mul(t);
      decayed.reshape(-1)
          .dot(gradient.slice(0, 0, 4))
          .add(exempt.mul(gradient[4]).sum())
          .backward();
      optimizer.step(0.1);
    }
    Numbers weights = numbers(decayed);
    weights.push_back(exempt.item<double>());
    return weights;
  }

  struct Scalar {
    double weight = 1;
    double first = 0;
    double second = 0;
  };

  /// Holds three steps against `rule(scalar, gradient, decay, t)`, the update of one weight.
  void expect_rule(const OptimizerOptions& options,
                   const std::function<void(Scalar&, double, double, int)>& rule) {
    Numbers expected;
    for (size_t i = 0; i < slopes.size(); ++i) {
      Scalar scalar;
      for (int t = 1; t <= 3; ++t) rule(scalar, t * slopes[i], i < 4 ? options.weight_decay : 0, t);
      expected.push_back(scalar.weight);
    }
    EXPECT_THAT(after(options, 3), Near(expected));
  }

  static void adam_step(Scalar& s, double gradient, int t) {
    s.first = 0.8 * s.first + 0.2 * gradient;
    s.second = 0.9 * s.second + 0.1 * gradient * gradient;
    s.weight -= 0.1 * s.first / (1 - std::pow(0.8, t)) /
                (std::sqrt(s.second / (1 - std::pow(0.9, t))) + 0.01);
  }

  const Numbers slopes{1, -2, 0.5, 4, -2};
  ModelState state;
};

TEST_F(Optimizers, SgdWithMomentum) {
  expect_rule({.weight_decay = 0.3, .momentum = 0.9}, [](Scalar& s, double g, double decay, int) {
    s.first = 0.9 * s.first + g + decay * s.weight;
    s.weight -= 0.1 * s.first;
  });
}

TEST_F(Optimizers, SgdWithNesterovMomentum) {
  expect_rule({.momentum = 0.9, .nesterov = true}, [](Scalar& s, double g, double, int) {
    s.first = 0.9 * s.first + g;
    s.weight -= 0.1 * (g + 0.9 * s.first);
  });
}

TEST_F(Optimizers, AdamAddsDecayToTheGradient) {
  expect_rule(
      {.name = "adam", .weight_decay = 0.3, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01},
      [](Scalar& s, double g, double decay, int t) { adam_step(s, g + decay * s.weight, t); });
}

TEST_F(Optimizers, MuonLeavesSmallTensorsAndTheBackboneToAdamW) {
  const OptimizerOptions options{
      .name = "muon", .weight_decay = 0.3, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01};
  expect_rule(options, [](Scalar& s, double g, double decay, int t) {
    s.weight *= 1 - 0.1 * decay;
    adam_step(s, g, t);
  });
  Slot matrix = state.slots()[0];
  matrix.shape = {16, 4, 2, 2};
  EXPECT_TRUE(suits_muon(matrix));
  matrix.backbone_name = "matrix";
  EXPECT_FALSE(suits_muon(matrix));
}

TEST(Muon, StepsAlongEachSingularDirectionByTheIterationsPolynomialUnlessSkipped) {
  // Tall, with one gradient in each column: those are its singular values, but for their signs.
  const std::vector<int64_t> shape{25, 4, 2, 2};
  tk_declaration declaration{};
  declaration.struct_size = sizeof(declaration);
  declaration.name = "filters";
  declaration.shape = shape.data();
  declaration.rank = 4;
  declaration.dtype = TK_FLOAT32;
  declaration.a = 1;
  ModelState state;
  state.declare(declaration);
  state.initialize(0);
  const at::Tensor& value = state.slots()[0].value;
  Optimizer optimizer({.name = "muon", .weight_decay = 0.3, .beta1 = 0.8}, state.trainable());

  Numbers expected(400, 1);
  Numbers momenta(400);
  for (int t = 1; t <= 2; ++t) {
    Numbers slopes(400);
    Numbers ahead(400);
    for (size_t i = 0; i < 16; ++i)
      slopes[(i + 3) * 16 + i] = std::sin(t * static_cast<double>(i + 1));
    for (size_t i = 0; i < slopes.size(); ++i) {
      momenta[i] = 0.8 * momenta[i] + 0.2 * slopes[i];
      ahead[i] = 0.8 * momenta[i] + 0.2 * slopes[i];
    }
    const auto norm = tensor(ahead, {400}).norm().item<double>();
    for (size_t i = 0; i < slopes.size(); ++i) {
      double x = ahead[i] / norm;
      for (int step = 0; step < 5; ++step)
        x = 3.4445 * x - 4.775 * std::pow(x, 3) + 2.0315 * std::pow(x, 5);
      expected[i] -= 0.1 * (0.3 * expected[i] + 0.2 * 5 * x);
    }
    value.mul(tensor(slopes, shape)).sum().backward();
    optimizer.step(0.1, tensor({0}, {}));
    value.mul(NAN).sum().backward();
    optimizer.step(0.1, tensor({1}, {}));
  }
  EXPECT_THAT(numbers(value), Near(expected));
}

TEST_F(Optimizers, AdamWDecaysTheWeights) {
  expect_rule({.name = "adamw", .weight_decay = 0.3, .beta1 = 0.8, .beta2 = 0.9, .eps = 0.01},
              [](Scalar& s, double g, double decay, int t) {
                s.weight *= 1 - 0.1 * decay;
                adam_step(s, g, t);
              });
}

TEST_F(Optimizers, RmsProp) {
  expect_rule({.name = "rmsprop", .weight_decay = 0.3, .alpha = 0.99, .eps = 0.01},
              [](Scalar& s, double g, double decay, int) {
                g += decay * s.weight;
                s.second = 0.99 * s.second + 0.01 * g * g;
                s.weight -= 0.1 * g / (std::sqrt(s.second) + 0.01);
              });
}

TEST_F(Optimizers, TheBackboneMayHaveItsOwnRate) {
  EXPECT_THAT(after({.backbone_lr_factor = 0.25}, 1), Near({0.9, 1.2, 0.95, 0.6, 1.05}));
}

TEST_F(Optimizers, ClippingByValueBoundsEachElement) {
  EXPECT_THAT(after({.clip_value = 1.5}, 1), Near({0.9, 1.15, 0.95, 0.85, 1.15}));
}

TEST_F(Optimizers, ClippingByNormScalesAllGradientsTogether) {
  expect_rule({.clip_norm = 7}, [](Scalar& s, double g, double, int t) {
    s.weight -= 0.1 * g / std::max(1.0, t * std::sqrt(25.25) / 7);
  });
}

TEST_F(Optimizers, AnAverageThatSpansAllStepsIsTheirMeanUntilItsDecayIsTheFaster) {
  WeightAverage average(state, 0.75, 1);
  Numbers seen;
  for (const double weight : {10, 20, 60, 30, 70}) {
    state.tensors().at("exempt").detach().fill_(weight);
    average.update({}, std::ssize(seen));
    seen.push_back(average.state().at("ema/exempt").item<double>());
  }
  EXPECT_THAT(seen, Near({10, 30 / 2.0, 90 / 3.0, 120 / 4.0, 0.75 * 30 + 0.25 * 70}));
}

using Accumulation = HostTest;

TEST_F(Accumulation, SplittingABatchChangesNeitherTheLossNorTheGradients) {
  const Recipe settings = recipe("tiny", "{model: {plain: true}, loss: {use: uneven}}");
  const auto dataset = open_dataset(session, settings);
  const Loss loss(session, settings.at("loss"), Json::object());
  const auto step = [&](const std::vector<int>& sizes) {
    Model model(session, settings.at("model"), Json::object());
    model.state().initialize(1);
    std::vector<Batch> batches;
    int64_t index = 0;
    for (const int size : sizes) {
      std::vector<Record> samples;
      while (std::ssize(samples) < size) samples.push_back(dataset->get("train", index++));
      batches.push_back(collate(samples));
    }
    World world(session.reporter());
    TrainingStep training_step(model, world, settings);
    const Terms terms =
        training_step.accumulate(loss, batches, {.training = true}).reduce({}).terms();
    Numbers figures = numbers(model.state().slots().front().value.grad());
    for (const auto& [name, value] : terms) figures.push_back(value);
    return figures;
  };
  EXPECT_THAT(step({1, 4, 7}), Near(step({12})));
}

}  // namespace
}  // namespace toolkit::test
