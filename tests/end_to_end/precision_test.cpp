#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Precisions : public ScalingTest {
 protected:
  double scale_of(const std::string& run) const {
    return values(run).at("loss_scaler0/loss_scale").at(0);
  }

  const std::string overflowing =
      "--plugin tiny --set loss.use=uneven --set loss.fault=gradient --set loss.step=2 ";
};

TEST_F(Precisions, EveryFamilyTrainsInSixteenBitsNearlyAsInFloat32) {
  for (const std::string plugin : {"ssd_resnet34", "pranet", "unet_pipe", "fastpose"}) {
    const std::string flags = small_run(plugin) + "--batch-size 4 --max-steps 1 --no-eval";
    train(flags, plugin);
    const Outcome mixed = train(flags + " --amp", plugin + "16");
    EXPECT_THAT(mixed.err, AllOf(HasSubstr("Computing in bfloat16"), Not(HasSubstr("skipped"))));
    const double full = losses(plugin).at(0);
    EXPECT_THAT(losses(plugin + "16").at(0), AllOf(DoubleNear(full, 0.05 * full), Not(full)))
        << plugin;
  }
}

TEST_F(Precisions, TheGradientsAreRightOnVolumesThinnerThanTheKernel) {
  const std::string flags = small_run("unet_pipe") + "--batch-size 4 --max-steps 1 --no-eval";
  train(flags, "full");
  // glibc then fills fresh memory with what reads as huge numbers.
  train(flags + " --amp", "mixed", {"MALLOC_PERTURB_=130"});
  expect_close("mixed", "full", 2e-3);
}

TEST_F(Precisions, TheLevelsAndTypes) {
  const std::string smooth = "--plugin tiny --set model.plain=true ";
  train(smooth, "full");
  train(smooth + "--amp --opt-level O0", "O0");
  expect_identical("O0", "full");
  train(smooth + "--amp --amp-type float16 --loss-scale 128", "half");
  EXPECT_THAT(losses("half"),
              AllOf(Pointwise(DoubleNear(0.02), losses("full")), Not(losses("full"))));
  EXPECT_EQ(scale_of("half"), 128);

  // A bfloat16 has eight significant bits.
  const auto is_narrow = [](double value) {
    int exponent = 0;
    const double bits = std::frexp(value, &exponent) * 256;
    return bits == std::round(bits);
  };
  train("--plugin tiny --amp --opt-level O3", "O3");
  train("--plugin tiny --amp", "O2");
  EXPECT_TRUE(std::ranges::all_of(values("O3").at("last.weight"), is_narrow));
  EXPECT_FALSE(std::ranges::all_of(values("O2").at("last.weight"), is_narrow));
  EXPECT_THAT(train("--plugin tiny --opt-level O1", "alone").err,
              HasSubstr("warning: without --amp"));
}

TEST_F(Precisions, ALossScaleIsTakenOutBeforeClipping) {
  train("--plugin tiny --set train.clip_norm=0.1", "plain");
  train("--plugin tiny --set train.clip_norm=0.1 --loss-scale 1024", "scaled");
  EXPECT_EQ(losses("scaled"), losses("plain"));
  for (const std::string scale : {"0", "-2", "often"})
    EXPECT_THAT(error_of("train", words("--plugin tiny --loss-scale " + scale)),
                HasSubstr("a positive number, or dynamic or -1"));
}

TEST_F(Precisions, AStepThatOverflowsChangesNothingButADynamicScale) {
  for (const std::string optimizer : {"sgd", "adam", "rmsprop"}) {
    const std::string flags =
        overflowing + "--ema --loss-scale -1 --set optimizer.name=" + optimizer;
    train(flags + " --max-steps 1", optimizer);
    Values before = values(optimizer);
    EXPECT_THAT(succeed("train", {"--resume", optimizer, "--max-steps", "2"}).err,
                HasSubstr("Step 2 was skipped"));
    EXPECT_THAT(before["loss_scaler0/loss_scale"], ElementsAre(65536));
    EXPECT_THAT(before["loss_scaler0/unskipped"], ElementsAre(1));
    before["loss_scaler0/loss_scale"] = {32768};
    before["loss_scaler0/unskipped"] = {0};
    EXPECT_EQ(values(optimizer), before);
  }
  EXPECT_THAT(train(overflowing + "--loss-scale 128", "static").err,
              HasSubstr("Step 2 was skipped"));
  EXPECT_EQ(scale_of("static"), 128);
}

TEST_F(Precisions, ALossThatIsNotFiniteNamesItsSamplesAndLeavesTheScale) {
  EXPECT_THAT(train(overflowing + "--amp", "overflow").err, Not(HasSubstr("warning: the loss")));
  EXPECT_THAT(
      train("--plugin tiny --set loss.use=uneven --set loss.fault=nan --set loss.step=2 --amp",
            "nan")
          .err,
      AllOf(HasSubstr("Step 2 was skipped"), HasSubstr("warning: the loss term 'positive' is nan"),
            HasSubstr("on the samples")));
  EXPECT_EQ(scale_of("nan"), 65536);
}

TEST_F(Precisions, AnOverflowInOnePartitionOrOfFloat16SkipsOnAllRanks) {
  // Only where the activations' gradients are in float16 can this scale overflow.
  const std::string flags = small_run("unet_pipe") +
                            "--batch-size 2 --no-eval --amp --amp-type float16 --loss-scale 1e12 "
                            "--nproc 2 --pipeline 2 --max-steps ";
  train(flags + "0", "first");
  EXPECT_THAT(train(flags + "1", "skipped").err, HasSubstr("Step 1 was skipped"));
  EXPECT_EQ(values("skipped"), values("first"));
}

TEST_F(Precisions, ADynamicScaleDoublesAfter2000CleanSteps) {
  train(
      "--plugin tiny --loss-scale dynamic --set dataset.train=8000 --log-every 0 --no-eval "
      "--max-steps 1999",
      "run");
  EXPECT_EQ(scale_of("run"), 65536);
  succeed("train", words("--resume run --max-steps 2000"));
  EXPECT_EQ(scale_of("run"), 131072);
}

TEST_F(Precisions, ResumeIsExact) {
  expect_exact_resume(overflowing + "--amp --amp-type float16", 4);
  expect_exact_resume("--plugin tiny --ema --set ema.decay=0.5", 4);
  expect_exact_resume(small_run("unet_pipe") + "--amp --batch-size 4 --epochs 1 --no-eval", 2);
}

TEST_F(Precisions, TheAverageFollowsEveryTensorAndIsValidatedAndUsable) {
  train("--plugin tiny --ema --set ema.decay=0.75 --max-steps 0", "run");
  Values average = model_values("run");
  Values now;
  for (const char* steps : {"1", "2", "3"}) {
    succeed("train", {"--resume", "run", "--max-steps", steps});
    now = values("run");
    for (auto& [name, numbers] : average) {
      const double kept = name.ends_with("num_batches_tracked") ? 0 : 0.75;
      for (size_t i = 0; i < numbers.size(); ++i)
        numbers[i] = kept * numbers[i] + (1 - kept) * now[name][i];
    }
  }
  for (const auto& [name, numbers] : average)
    EXPECT_THAT(now["ema/" + name], Pointwise(DoubleNear(1e-6), numbers)) << name;

  const Json logged = events("run", "eval").back()["metrics"];
  const auto loss = [&](const std::string& flags) {
    return succeed("eval", words("--json --checkpoint " + flags))
        .json()["metrics"]["loss"]
        .get<double>();
  };
  EXPECT_NE(logged["loss"], logged["ema_loss"]);
  EXPECT_NEAR(loss("run/last.safetensors"), logged["loss"], 1e-6);
  EXPECT_NEAR(loss("run/last.safetensors --ema"), logged["ema_loss"], 1e-6);
  double least = logged["loss"];
  for (const Json& line : events("run", "eval"))
    least = std::min<double>({least, line["metrics"]["loss"], line["metrics"]["ema_loss"]});
  EXPECT_NEAR(loss("run"), least, 1e-6);
  train("--plugin tiny", "without");
  EXPECT_THAT(error_of("eval", words("--checkpoint without --ema")),
              HasSubstr("no averaged weights"));
}

}  // namespace
}  // namespace toolkit::test
