#include <csignal>
#include <random>
#include <thread>

#include "host/base/stopwatch.hpp"
#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Faults : public ScalingTest {
 protected:
  /// -1 without a checkpoint.
  int64_t saved_step(const std::string& file) const {
    if (!exists(file)) return -1;
    return Json::parse(header(file)["__metadata__"]["toolkit.progress"].get<std::string>())["step"];
  }

  uintmax_t logged_bytes() const {
    return exists("run/metrics.jsonl") ? fs::file_size(scratch / "run/metrics.jsonl") : 0;
  }

  void damage(const std::string& file) const {
    std::string bytes = read(file);
    bytes.back() ^= 1;
    write_atomically(scratch / file, bytes);
  }

  static void await(const std::function<bool()>& holds) {
    for (const Stopwatch watch; !holds() && watch.seconds() < 60;)
      std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
};

/// An epoch of `tiny` has three quick steps, so it spends most of its time on writing.
TEST_F(Faults, KillsAtRandomMomentsLoseOnlyTheStepsSinceTheLastCheckpoint) {
  const int64_t kills = parse_int(environment("TOOLKIT_TEST_KILLS")).value_or(8);
  const std::string flags = "--plugin tiny --epochs 1000000 --set checkpoint.every=2 ";
  std::mt19937 random(kills);
  int64_t saved = -1;
  for (int64_t done = 0; done < kills; ++done) {
    const uintmax_t before = logged_bytes();
    const pid_t process = start("train", words(saved < 0 ? flags + "--out run" : "--resume run"));
    // While the folder is being made, while starting, or while training.
    const bool starting = done % 4 == 3;
    if (done == 0) await([&] { return exists("run"); });
    if (done > 0 && !starting) await([&] { return logged_bytes() > before; });
    const uint32_t most = done == 0 ? 2'000 : starting ? 400'000 : 60'000;
    std::this_thread::sleep_for(std::chrono::microseconds(random() % most));
    kill(process, SIGKILL);
    const Outcome killed = wait(process);
    ASSERT_EQ(killed.status, -SIGKILL) << killed.err;
    EXPECT_THAT(killed.err, Not(HasSubstr("warning")));

    const int64_t now = saved_step("run/last.safetensors");
    ASSERT_GE(now, saved);
    saved = now;
    if (logged_bytes() == 0) continue;
    const std::string log = read("run/metrics.jsonl");
    EXPECT_LE(std::stoll(log.substr(log.rfind("\"step\":") + 7)), saved + 3);
  }
  ASSERT_GT(saved, 0);

  const std::string limit = fmt::format("--max-steps {}", saved / 3 * 3 + 6);
  succeed("train", words("--resume run " + limit));
  train(flags + limit, "unbroken");
  expect_identical("run", "unbroken");
  EXPECT_EQ(events("run", "eval").back(), events("unbroken", "eval").back());
  EXPECT_EQ(listing("run/checkpoints"), listing("unbroken/checkpoints"));
  EXPECT_THAT(listing("run"), Not(Contains(::testing::EndsWith(".tmp"))));
}

TEST_F(Faults, HalfALineAndTemporaryFilesAreClearedAway) {
  train("--plugin tiny --max-steps 4", "run");
  scratch.write("run/metrics.jsonl", read("run/metrics.jsonl") + R"({"event":"st)");
  scratch.write("run/last.safetensors.123.tmp", "half");
  scratch.write("run/notes.2024.tmp", "the user's own");
  succeed("train", words("--resume run"));
  EXPECT_EQ(losses("run").size(), 9);
  EXPECT_FALSE(exists("run/last.safetensors.123.tmp"));
  EXPECT_TRUE(exists("run/notes.2024.tmp"));
}

TEST_F(Faults, ForADamagedCheckpointTheNewestWholeOneIsOffered) {
  train("--plugin tiny --set checkpoint.every=1", "my run");
  const std::string end = tensor_bytes("my run/last.safetensors");
  damage("my run/best.safetensors");
  EXPECT_THAT(error_of("eval", {"--checkpoint", "my run"}),
              AllOf(HasSubstr("checksum"), HasSubstr("step 9: pass --checkpoint 'my run/last.")));

  damage("my run/last.safetensors");
  fs::remove(scratch / "my run/checkpoints/epoch-0003.safetensors");
  EXPECT_THAT(error_of("train", {"--resume", "my run"}),
              AllOf(HasSubstr("last.safetensors: the file is damaged"),
                    HasSubstr("step 6: pass --resume 'my run/previous.safetensors'")));
  scratch.write("my run/previous.safetensors", "");
  damage("my run/checkpoints/epoch-0002.safetensors");
  EXPECT_THAT(error_of("train", {"--resume", "my run"}),
              HasSubstr("step 3: pass --resume 'my run/checkpoints/epoch-0001.safetensors'"));
  succeed("train", {"--resume", "my run/checkpoints/epoch-0001.safetensors"});
  EXPECT_TRUE(tensor_bytes("my run/last.safetensors") == end);
  succeed("eval", {"--checkpoint", "my run"});
}

TEST_F(Faults, ACommandThatIsOfferedCanBePasted) {
  EXPECT_THAT(train("--plugin tiny --max-steps 1", "it's $(here)").err,
              HasSubstr(R"(toolkit-train --resume 'it'\''s $(here)')"));
}

}  // namespace
}  // namespace toolkit::test
