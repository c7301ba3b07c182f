#include <csignal>
#include <regex>
#include <set>
#include <thread>

#include <fcntl.h>

#include "host/base/process.hpp"
#include "host/base/stopwatch.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

constexpr const char* kAccessKey = "keyOfTheTest";
constexpr const char* kSecretKey = "secretOfTheTest";

/// What the commands find as rclone. It lists its calls in "calls", which it locks while it runs,
/// and runs the real one only if that has a server on loopback and need not search for credentials.
/// With a file "trouble", it first runs that.
constexpr const char* kWatchedRclone = R"(#!/bin/sh
exec 9>>calls
flock -s 9
echo "$*" >&9
servers=$(env | grep -E '^RCLONE_.*_(ENDPOINT|URL)=')
if [ -z "$servers" ] || echo "$servers" | grep -qv '=http://127.0.0.1:' || env | grep -q ENV_AUTH; then
  echo "this call could leave the machine" >&2
  exit 7
fi
if [ -e trouble ]; then . ./trouble; fi
exec "$REAL_RCLONE" "$@"
)";

/// Serves the folder "server" on loopback: as S3, or if rclone is too old for that, as WebDAV.
class Storage : public CommandTest {
 protected:
  void SetUp() override {
    Process finder(
        {.arguments = {TOOLKIT_SOURCE_FOLDER "/tests/end_to_end/rclone.sh"}, .capture = true});
    ASSERT_EQ(finder.wait(), 0) << finder.errors();
    const std::string rclone(trim(finder.output()));
    Process help({.arguments = {rclone, "serve", "--help"}, .capture = true});
    help.wait();
    has_s3 = help.output().find(" s3 ") != std::string::npos;

    fs::create_directories(scratch / "server/bucket");
    const Strings serve{rclone,
                        "serve",
                        has_s3 ? "s3" : "webdav",
                        scratch / "server",
                        "--addr=127.0.0.1:0",
                        "--dir-cache-time=0s",
                        "--config=/dev/null",
                        "--cache-dir=" + scratch / "server_cache"};
    const Strings keys{fmt::format("--auth-key={},{}", kAccessKey, kSecretKey)};
    Process& server = server_.emplace(
        ProcessOptions{.arguments = has_s3 ? serve + keys : serve, .capture = true});
    ASSERT_TRUE(comes_true([&] {
      const std::string log = server.errors();
      std::smatch found;
      if (std::regex_search(log, found, std::regex(R"((http://127\.0\.0\.1:\d+)/)")))
        url = found[1];
      return !url.empty();
    })) << server.errors();

    fs::permissions(scratch.write("bin/rclone", kWatchedRclone), fs::perms::owner_all);
    program = {"PATH=" + scratch / "bin" + ":/usr/bin:/bin", "REAL_RCLONE=" + rclone,
               "XDG_CACHE_HOME=" + scratch / "cache", "AWS_EC2_METADATA_DISABLED=true"};
    bucket = has_s3 ? "s3://bucket" : "store:bucket";
    local = has_s3 ? "runs/s3/bucket" : "runs/store/bucket";
    variables =
        program +
        (has_s3
             ? Strings{"AWS_ENDPOINT_URL=" + url, fmt::format("AWS_ACCESS_KEY_ID={}", kAccessKey),
                       fmt::format("AWS_SECRET_ACCESS_KEY={}", kSecretKey)}
             : Strings{"RCLONE_CONFIG_STORE_TYPE=webdav", "RCLONE_CONFIG_STORE_URL=" + url});
  }

  static bool comes_true(const std::function<bool()>& condition) {
    for (const Stopwatch watch; watch.seconds() < 120;) {
      if (condition()) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
  }

  /// "@" stands for the bucket.
  Strings words(const std::string& text) const {
    return split(std::regex_replace(text, std::regex("@"), bucket), ' ');
  }
  Outcome succeed_with(const std::string& command, const std::string& flags) const {
    return succeed(command, words(flags), variables);
  }
  /// The last line of a command that must exit with that status.
  std::string failure_of(const Strings& training, int status = 2) const {
    const Outcome outcome = run("train", training, variables);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return split(trim(outcome.err), '\n').back();
  }
  /// How many calls of rclone began so, and named that.
  int64_t calls(const std::string& verb, const std::string& path) const {
    return std::ranges::count_if(split(read("calls"), '\n'), [&](const std::string& line) {
      return line.starts_with(verb + " ") && line.find(path) != std::string::npos;
    });
  }

  /// Puts masks in the bucket, and returns the flags of a small network for them.
  std::string upload_data() const {
    for (int i = 0; i < 6; ++i) {
      const std::string folder = fmt::format("server/bucket/data/{}", i < 4 ? "train" : "val");
      scratch.write_image(fmt::format("{}/images/{}.ppm", folder, i), 16, 12);
      scratch.write(
          fmt::format("{}/masks/{}.pgm", folder, i),
          "P5\n16 12\n255\n" + std::string(50 + 9 * i, '\xFF') + std::string(142 - 9 * i, '\0'));
    }
    return "--plugin unet_pipe --n_feat 8 --set model.depth=1 --threads 1 --batch-size 2 "
           "--log-every 1 ";
  }
  void expect_same_weights(const std::string& run, const std::string& other) const {
    EXPECT_TRUE(tensor_bytes(run + "/last.safetensors") ==
                tensor_bytes(other + "/last.safetensors"));
  }

  bool has_s3 = false;
  std::string url;
  std::string bucket;
  std::string local;  ///< Where runs for the bucket are written first.
  Strings program;    ///< The variables that lead to rclone.
  Strings variables;  ///< And those that lead it to the server.

 private:
  std::optional<Process> server_;
};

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
