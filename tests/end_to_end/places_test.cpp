// What a stored recipe may make its reader do, and what it tells of its writer's machine.
#include "host/base/process.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

/// "far:" is the folder "server". The user and a stranger have different homes.
class Places : public CommandTest {
 protected:
  void SetUp() override {
    Process finder(
        {.arguments = {TOOLKIT_SOURCE_FOLDER "/tests/end_to_end/rclone.sh"}, .capture = true});
    ASSERT_EQ(finder.wait(), 0) << finder.errors();
    const fs::path rclone(trim(finder.output()));
    user = {"PATH=" + rclone.parent_path().string(), "RCLONE_CONFIG_FAR_TYPE=alias",
            "RCLONE_CONFIG_FAR_REMOTE=" + scratch / "server"};
    stranger = user + Strings{"HOME=" + scratch / "elsewhere"};
    fs::create_directories(scratch / "server");
    for (const char* copy : {"theirs", "mine", "server/data"}) {
      fs::copy(TOOLKIT_SOURCE_FOLDER "/tests/frozen/runs_1/unet/data", scratch / copy,
               fs::copy_options::recursive);
    }
  }

  void train(const std::string& flags, const Strings& who) const {
    succeed("train",
            split("--plugin unet_pipe --n_feat 4 --set model.depth=1 --max-steps 1 " + flags, ' '),
            who);
  }
  Outcome as_user(const std::string& command, const std::string& flags) const {
    return run(command, split(flags, ' '), user);
  }
  void expect_done(const std::string& command, const std::string& flags) const {
    succeed(command, split(flags, ' '), user);
  }
  void expect_refused(const std::string& command, const std::string& flags,
                      const std::string& words) const {
    const Outcome outcome = as_user(command, flags);
    EXPECT_EQ(outcome.status, 2) << flags;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(words), Not(HasSubstr("Fetching"))));
  }

  Strings user;
  Strings stranger;
};

TEST_F(Places, AStrangersFilesSendNothingToTheirShards) {
  train("--data theirs --shards far:sh --out got", stranger);
  fs::remove_all(scratch / "server/sh");
  expect_done("train", "--config got/config.yaml --data mine --max-steps 1 --out a");
  expect_done("train", "--config got/config.yaml --max-steps 1 --out b");
  expect_done("data", "check mine --config got/config.yaml");
  expect_done("train", "--resume got/last.safetensors --data mine --max-steps 2 --out c");
  expect_done("train", "--resume got --max-steps 2");
  scratch.write("guess.yaml", "{plugin: unet_pipe, data: {path: mine, shards: 'far:sh'}}");
  expect_done("data", "check --config guess.yaml");
  EXPECT_THAT(listing("server"), ElementsAre("data"));
}

TEST_F(Places, ShardsGoWithTheirOwnDataAlone) {
  train("--data mine --shards packed --out run", user);
  fs::remove_all(scratch / "packed");
  expect_done("train", "--config run/config.yaml --data theirs --max-steps 1 --out other");
  succeed("train", {"--resume", "run", "--max-steps", "2", "--out", "strangers"}, stranger);
  EXPECT_FALSE(exists("packed"));
  expect_done("train", "--resume run --max-steps 2");
  EXPECT_TRUE(exists("packed/shards.jsonl"));
}

TEST_F(Places, AStoredAddressIsFetchedOnlyOnceThisUserHasGivenIt) {
  train("--data far:data --out got", stranger);
  expect_refused("eval", "--checkpoint got/best.safetensors", "add --data far:data");
  expect_refused("train", "--resume got", "add --data far:data");
  expect_refused("train", "--config got/config.yaml", "add --data far:data");
  expect_done("predict", "--checkpoint got mine/images/sub-01_ses-1.nii.gz --out found");
  expect_done("eval", "--checkpoint got --data far:data");
  expect_done("eval", "--checkpoint got");
}

TEST_F(Places, NoFileChoosesWhereARunIsUploaded) {
  train("--data theirs --out far:run", stranger);
  fs::remove_all(scratch / "server/run");
  expect_refused("train", "--resume runs/far/run --data mine", "add --out far:run");
  scratch.write("send.yaml", "{plugin: unet_pipe, out: 'far:run'}");
  expect_refused("train", "--config send.yaml --data mine", "add --out far:run");
  EXPECT_THAT(listing("server"), ElementsAre("data"));
  expect_done("train", "--resume runs/far/run --out far:run --max-steps 2");
  EXPECT_TRUE(exists("server/run/last.safetensors"));
}

TEST_F(Places, WhatIsHandedOnHoldsNoPathOfThisMachine) {
  train("--data mine --out first", user);
  train("--data " + scratch / "mine" + " --shards packed --weights first --out " + scratch / "run",
        user);
  expect_done("eval", "--checkpoint " + scratch / "run" + " --report --out scored");
  expect_done("export", "--checkpoint run --out model.onnx");
  for (const char* file : {"run/best.safetensors", "run/last.safetensors", "run/report.html",
                           "scored/report.html", "scored/samples.csv", "model.onnx"})
    EXPECT_EQ(read(file).find(scratch.path()), std::string::npos) << file;
}

TEST_F(Places, TheDataIsFoundFromARunsFolderOrByTheUserWhoTrained) {
  train("--data mine --out run", user);
  succeed("eval", {"--checkpoint", "run"}, stranger);
  fs::copy(scratch / "run/last.safetensors", scratch / "alone.safetensors");
  expect_done("eval", "--checkpoint alone.safetensors");
  const Outcome lost = run("eval", {"--checkpoint", "alone.safetensors"}, stranger);
  EXPECT_EQ(lost.status, 2);
  EXPECT_THAT(lost.err,
              HasSubstr("it was trained on 'mine', but does not say where that is; add --data"));
  succeed("train", split("--resume alone.safetensors --data theirs --max-steps 2 --out on", ' '),
          stranger);
}

}  // namespace
}  // namespace toolkit::test
