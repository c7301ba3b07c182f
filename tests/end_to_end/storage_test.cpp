#include "support/storage_test.hpp"

#include <csignal>
#include <regex>
#include <set>

#include <fcntl.h>

#include "support/pose_data.hpp"

namespace toolkit::test {
namespace {

TEST_F(Storage, AKilledRunResumesFromTheBucketAloneToAnUnbrokenRunsWeights) {
  const std::string network = upload_data() + "--epochs 100000 --set checkpoint.every=0 ";
  const pid_t job = start("train", words(network + "--data @/data --out @/run"), variables);
  // The first save is before any step.
  const bool uploaded = comes_true([&] {
    if (!exists("server/bucket/run/best.safetensors")) return false;
    const Json state = Json::parse(read("server/bucket/run/upload.json"), nullptr, false);
    return member(state, "saves") > 2;
  });
  kill(job, SIGKILL);
  const Outcome killed = wait(job);
  ASSERT_TRUE(uploaded) << killed.err;
  ASSERT_EQ(killed.status, -SIGKILL);
  ASSERT_TRUE(comes_true([&] { return File(scratch / "calls", O_RDONLY).try_lock(); }));
  for (const char* folder : {"runs", "cache"}) ASSERT_GT(fs::remove_all(scratch / folder), 0);

  const Json metadata = header("server/bucket/run/last.safetensors")["__metadata__"];
  const int64_t step = Json::parse(metadata["toolkit.progress"].get<std::string>())["step"];
  ASSERT_GT(step, 0);
  const std::string limit = fmt::format("--max-steps {}", step + 3);
  succeed_with("train", "--resume @/run " + limit);
  succeed("train", words(network + "--data server/bucket/data --out unbroken " + limit));
  expect_same_weights("server/bucket/run", "unbroken");
  // Steps that were logged after the checkpoint are there twice.
  const auto losses = [&](const std::string& run) {
    std::set<std::pair<int64_t, double>> distinct;
    for (const Json& line : events(run, "step")) distinct.emplace(line["step"], line["loss"]);
    std::erase_if(distinct, [&](const auto& loss) { return loss.first > step + 3; });
    return distinct;
  };
  EXPECT_EQ(losses("unbroken").size(), step + 3);
  EXPECT_EQ(losses("server/bucket/run"), losses("unbroken"));
}

TEST_F(Storage, ARunsOwnDetectorIsResumedAndFoundThere) {
  write_fish(scratch, "fish");
  succeed_with("train",
               std::string(kTinyPoseNetwork) + "--data fish --out @/run --max-time 0.001s");
  // The planned one would be slow to upload.
  succeed_with("train",
               "--plugin ssd_mobilenet_v2 --backbone none --data fish --dataset coco_poses --set "
               "dataset.boxes=true --threads 1 --out @/run/detector --max-steps 1");
  ASSERT_GT(fs::remove_all(scratch / "runs"), 0);
  succeed_with("train", "--resume @/run --max-steps 2");
  std::vector<int64_t> steps;
  for (const Json& line : events("server/bucket/run/detector", "step"))
    steps.push_back(line["step"]);
  EXPECT_THAT(steps, ElementsAre(1, 2));
  succeed_with("predict", "--checkpoint @/run fish/images/1.ppm --score-threshold 0 --out found");
  EXPECT_GT(Json::parse(read("found/alphapose-results.json")).size(), 1);
}

TEST_F(Storage, RanksFetchAndPackOnceAndOneUploads) {
  const std::string network = upload_data() + "--nproc 2 --epochs 2 ";
  const Outcome first =
      succeed_with("train", network + "--data @/data --shards @/shards --out @/run --max-steps 1");
  EXPECT_EQ(calls("sync", "bucket/data"), 1);
  EXPECT_EQ(calls("copy", "bucket/shards"), 1);
  const std::regex packing("Packing the data");
  EXPECT_EQ(std::distance(std::sregex_iterator(first.err.begin(), first.err.end(), packing), {}),
            1);
  EXPECT_THAT(listing("runs"), ::testing::SizeIs(1));

  // The shards alone are enough.
  for (const char* gone : {"runs", "cache", "calls", "server/bucket/data"})
    fs::rename(scratch / gone, scratch / ("old_" + fs::path(gone).filename().string()));
  succeed_with("train", "--resume @/run --shards @/shards");
  EXPECT_EQ(calls("sync", "bucket/shards"), 1);
  EXPECT_EQ(calls("copy --max-depth=1", "bucket/run"), 1);
  succeed("train", words(network + "--data old_data --out local"));
  expect_same_weights("server/bucket/run", "local");
}

TEST_F(Storage, AFailedUploadIsReportedAndRetriedAndLosesNothing) {
  // Uploads of the last checkpoint fail: the first one, and then all.
  const std::string fail =
      "case $1$* in copyto*last.safetensors) {} echo no space >&2; exit 5;; esac";
  scratch.write("trouble", fmt::format(fmt::runtime(fail), "rm trouble;"));
  const Outcome first = succeed_with("train", "--plugin tiny --out @/run --max-steps 3");
  EXPECT_THAT(first.err, AllOf(HasSubstr("warning: cannot upload to " + bucket + "/run"),
                               HasSubstr("no space"), HasSubstr("works again")));
  expect_same_weights("server/bucket/run", local + "/run");

  scratch.write("trouble", fmt::format(fmt::runtime(fail), ""));
  EXPECT_THAT(failure_of(words("--resume @/run"), 1),
              HasSubstr("toolkit-train --resume " + local + "/run uploads it"));
  fs::remove(scratch / "trouble");
  // The bucket's older checkpoint must not replace the local one.
  EXPECT_THAT(succeed_with("train", "--resume @/run").err, HasSubstr("has a later checkpoint"));
  succeed("train", words("--plugin tiny --out unbroken"));
  expect_same_weights("server/bucket/run", "unbroken");
}

TEST_F(Storage, AnInterruptedRunIsUploadedWholeHoweverSlowlyAndKeepsItsNewestCheckpoints) {
  scratch.write("trouble", "case $1$* in copyto*last.safetensors) rm trouble; sleep 4;; esac");
  const Outcome stopped = run("train",
                              words("--plugin tiny --nproc 2 --batch-size 2 --out @/run --set "
                                    "checkpoint.every=1 --set checkpoint.keep=1"),
                              variables + Strings{"TINY_SIGNAL=15 5 train"});
  EXPECT_THAT(stopped.err, HasSubstr("interrupted after step 5 of 9"));
  expect_same_weights("server/bucket/run", local + "/run");
  EXPECT_THAT(listing("server/bucket/run/checkpoints"), ElementsAre("epoch-0001.safetensors"));
  succeed_with("train", "--resume " + local + "/run");
  EXPECT_THAT(listing("server/bucket/run/checkpoints"), ElementsAre("epoch-0003.safetensors"));
}

TEST_F(Storage, TheOtherCommandsReadAndWriteIt) {
  const std::string network = upload_data();
  succeed("train", words(network + "--data server/bucket/data --epochs 1 --out server/bucket/run"));
  succeed_with("predict", "--checkpoint @/run @/data/val/images --out @/found");
  EXPECT_THAT(listing("server/bucket/found"), AllOf(Contains("4.png"), Contains("5.png")));
  succeed_with("export", "--checkpoint @/run/best.safetensors --out @/net.onnx");
  EXPECT_TRUE(fs::is_regular_file(scratch / "server/bucket/net.onnx"));
  EXPECT_THAT(listing("."), Not(Contains(HasSubstr("toolkit-out"))));

  succeed_with("train", network + "--data @/data --weights @/run --max-steps 0 --out tuned");
  EXPECT_EQ(
      succeed("eval", words("--checkpoint tuned/last.safetensors --data server/bucket/data --json"))
          .json()["metrics"],
      succeed_with("eval", "--checkpoint @/run --data @/data --json").json()["metrics"]);
  // The copy in the cache follows the bucket.
  for (const char* file : {"images/5.ppm", "masks/5.pgm"})
    fs::remove(scratch / "server/bucket/data/val/" + file);
  EXPECT_EQ(succeed_with("data", "check @/data --json").json()["splits"]["val"]["samples"], 1);
}

TEST_F(Storage, WhatCannotWorkIsRefusedBeforeTraining) {
  scratch.write("server/bucket/old/config.yaml", "");
  for (const auto& [flags, reason] :
       {std::pair{"--plugin tiny --out @/old", "it holds another run"},
        {"--plugin tiny --nproc 2 --out @/old/config.yaml", "it is a file"},
        {"--resume @/none", "no run is there"},
        {"--plugin unet_pipe --data @/none", "/none: no such file or folder"}}) {
    EXPECT_THAT(failure_of(words(flags)), HasSubstr(reason));
  }
  variables.push_back("RCLONE_CONFIG_STORE_URL=" + url);
  EXPECT_THAT(failure_of(words("--plugin tiny --out stroe:run")),
              HasSubstr("rclone has no remote 'stroe'"));
  variables.insert(variables.begin(), "PATH=" + scratch / "server");
  EXPECT_THAT(failure_of(words("--plugin tiny --out @/run")), HasSubstr("install rclone"));
  EXPECT_FALSE(exists("runs"));
}

TEST_F(Storage, CredentialsReachNoMessageFileOrCommandLine) {
  if (!has_s3) GTEST_SKIP() << "this rclone is too old to serve S3";
  const std::string network = upload_data() + "--epochs 1 ";
  std::string said = succeed_with("train", network + "--data @/data --out @/by_variables").err;

  const auto address = [&](const std::string& secret) {
    return fmt::format(
        ":s3,provider=Other,endpoint='{}',access_key_id={},secret_access_key={}:bucket", url,
        kAccessKey, secret);
  };
  variables = program;
  bucket = address(kSecretKey);
  said += succeed_with("train", network + "--set data.path=@/data --out=@/inline").err;
  said += succeed_with("train", network + "--data @/data --print-config").out;
  said += failure_of(words(network + "@/data"));
  EXPECT_THAT(said, HasSubstr(":s3,...:bucket/data"));
  EXPECT_THAT(failure_of(words("--resume runs/s3/bucket/inline")),
              HasSubstr("give the whole address"));
  // Parameters can name a command, so a file's are not used.
  scratch.write("recipe.yaml", fmt::format("data: {{path: \"{}/data\"}}", bucket));
  const std::string from_file = failure_of(words(network + "--config recipe.yaml"));
  EXPECT_THAT(from_file, HasSubstr("give the whole address"));
  fs::remove(scratch / "recipe.yaml");

  bucket = address("wrongOfTheTest");
  const std::string refused = failure_of(words(network + "--data @/data"));
  EXPECT_THAT(refused, AllOf(HasSubstr("403"), HasSubstr("check the credentials")));
  const std::string in_url = failure_of(words(network + "--data s3://a:secretOfTheTest"));
  EXPECT_THAT(in_url, HasSubstr("seems to hold credentials"));
  EXPECT_THAT(said + from_file + refused + in_url, Not(HasSubstr("OfTheTest")));
  EXPECT_TRUE(exists("server/bucket/inline/last.safetensors"));
  for (const fs::path& file : fs::recursive_directory_iterator(scratch.path())) {
    const std::string contents = fs::is_regular_file(file) ? read_bytes(file) : "";
    EXPECT_EQ((file.string() + contents).find("OfTheTest"), std::string::npos) << file;
  }
}

}  // namespace
}  // namespace toolkit::test
