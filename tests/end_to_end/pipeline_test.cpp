#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Pipelines : public ScalingTest {
 protected:
  const std::string unet = small_run("unet_pipe") + "--lr 0.05 --batch-size 4 --epochs 1 ";
};

TEST_F(Pipelines, PartitionsMatchOneProcessInEveryRecomputationMode) {
  const std::string flags = unet + "--micro-batches 4 --no-eval ";
  train(flags + "--pipeline 1 --recompute never", "whole");
  // A batch norm moves once for each micro-batch of the three steps, and not when it is recomputed.
  const Values whole = values("whole");
  const auto counter = std::ranges::find_if(
      whole, [](const auto& entry) { return entry.first.ends_with("num_batches_tracked"); });
  EXPECT_THAT(counter->second, ElementsAre(12));
  for (const std::string mode : {"never", "except_last", "always"}) {
    for (int partitions = mode == "never" ? 2 : 1; partitions <= 3; ++partitions) {
      const std::string run = mode + std::to_string(partitions);
      train(fmt::format("{}--pipeline {} --recompute {}", flags, partitions, mode), run);
      EXPECT_THAT(losses(run), Pointwise(DoubleNear(1e-5), losses("whole"))) << run;
      expect_close(run, "whole", 1e-5);
    }
  }
}

TEST_F(Pipelines, TheyValidateClipAndCombineWithReplicas) {
  const std::string flags = unet +
                            "--micro-batches 2 --nproc 2 --sync --set train.clip_norm=0.01 --set "
                            "parallel.order=1f1b ";
  train(flags + "--pipeline 1", "whole");
  const std::string said = train(flags + "--pipeline 2 --balance size", "split").err;
  expect_close("split", "whole", 1e-5);
  const Json metrics = events("whole", "eval").at(0)["metrics"];
  for (const char* name : {"loss", "dice"})
    EXPECT_NEAR(events("split", "eval").at(0)["metrics"][name], metrics[name], 1e-4);
  EXPECT_THAT(said,
              AllOf(HasSubstr("Pipeline of 2 partitions, balanced by size, with 2 micro-batches"),
                    HasSubstr("Partition 1 computed for"), HasSubstr("world_size: 2")));
}

TEST_F(Pipelines, DeferredBatchNormPoolsTheMicroBatches) {
  const std::string flags = unet + "--max-steps 1 --no-eval ";
  train(flags + "--micro-batches 1", "batch");
  train(flags + "--pipeline 2 --recompute always --set parallel.deferred_norm=true", "deferred");
  train(flags + "--pipeline 2", "plain");
  // Only the first batch norm sees the same inputs in all three.
  const Values batch = values("batch");
  const Values deferred = values("deferred");
  const Values plain = values("plain");
  const std::string first = "encoder_0_Conv_norm.";
  for (const std::string statistic : {"running_mean", "running_var", "num_batches_tracked"}) {
    EXPECT_THAT(deferred.at(first + statistic),
                Pointwise(DoubleNear(1e-6), batch.at(first + statistic)));
    EXPECT_THAT(plain.at(first + statistic),
                Not(Pointwise(DoubleNear(1e-4), batch.at(first + statistic))));
  }
}

TEST_F(Pipelines, ResumeIsExactAlsoWithOtherPartitions) {
  const std::string flags = unet + "--pipeline 2 --ema --set ema.decay=0.1 --loss-scale dynamic";
  expect_exact_resume(flags, 1);
  train(flags + " --max-steps 1", "moved");
  succeed("train", words("--resume moved --pipeline 3 --threads 1 --max-steps 2"));
  succeed("train", words("--resume moved --pipeline 1 --threads 1"));
  EXPECT_TRUE(tensor_bytes("moved/last.safetensors") == tensor_bytes("unbroken/last.safetensors"));
}

TEST_F(Pipelines, AModelWithoutStagesIsRecomputedWholeButNotSplit) {
  train("--plugin tiny --micro-batches 2", "kept");
  train("--plugin tiny --micro-batches 2 --recompute always", "recomputed");
  expect_identical("recomputed", "kept");  // Dropout included.
  EXPECT_THAT(error_of("train", words("--plugin tiny --pipeline 2")),
              HasSubstr("needs a model with stages"));
  EXPECT_THAT(error_of("train", words(unet + "--pipeline 2 --set parallel.partitions=1,1")),
              HasSubstr("add up to"));
}

}  // namespace
}  // namespace toolkit::test
