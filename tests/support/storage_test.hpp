#pragma once

#include <regex>
#include <thread>

#include "host/base/process.hpp"
#include "host/base/stopwatch.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {

inline constexpr const char* kAccessKey = "keyOfTheTest";
inline constexpr const char* kSecretKey = "secretOfTheTest";

/// What the commands find as rclone. It lists its calls in "calls", which it locks while it runs,
/// and runs the real one only if that has a server on loopback and need not search for credentials.
/// With a file "trouble", it first runs that.
inline constexpr const char* kWatchedRclone = R"(#!/bin/sh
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
  virtual bool wants_s3() const { return true; }

  void SetUp() override {
    Process finder(
        {.arguments = {TOOLKIT_SOURCE_FOLDER "/tests/end_to_end/rclone.sh"}, .capture = true});
    ASSERT_EQ(finder.wait(), 0) << finder.errors();
    const std::string rclone(trim(finder.output()));
    Process help({.arguments = {rclone, "serve", "--help"}, .capture = true});
    help.wait();
    has_s3 = wants_s3() && help.output().find(" s3 ") != std::string::npos;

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

}  // namespace toolkit::test
