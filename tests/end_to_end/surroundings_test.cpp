#include <csignal>

#include <unistd.h>

#include "host/base/process.hpp"
#include "host/distributed/store.hpp"
#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Surroundings : public ScalingTest {
 protected:
  /// toolkit-train in the scratch folder, after `before`: variables, and then perhaps a launcher.
  ProcessOptions training(const std::string& before, const std::string& flags) const {
    return {
        .arguments = Strings{"env", "-i", "-C", scratch.path(), "PATH=" + environment("PATH"),
                             "HOME=" + scratch.path(),
                             std::string("TOOLKIT_PLUGIN_PATH=") + TOOLKIT_FIXTURE_FOLDER} +
                     words(before) + Strings{TOOLKIT_COMMAND_FOLDER "/toolkit-train"} +
                     words("--plugin tiny --batch-size 2 --max-steps 1 --dist-timeout 30 " + flags),
        .capture = true};
  }

  int64_t replicas_of(const std::string& run) const {
    const std::string progress =
        header(run + "/last.safetensors")["__metadata__"]["toolkit.progress"];
    return Json::parse(progress)["replicas"];
  }

  static std::string port_flag() {
    return fmt::format(" --port {}", StoreServer("127.0.0.1", 0).port());
  }
};

TEST_F(Surroundings, SlurmCountsOnlyWithinAStep) {
  for (const std::string more :
       {"", "SLURM_NTASKS=4", "SLURM_NTASKS=4 SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=1"}) {
    fs::remove_all(scratch / "run");
    Process alone(training("SLURM_PROCID=0 SLURM_LOCALID=0 " + more, "--out run"));
    ASSERT_EQ(alone.wait_for(60), 0) << alone.errors();
    EXPECT_EQ(replicas_of("run"), 1);
  }
}

TEST_F(Surroundings, TheInnermostLauncherWins) {
  Process ranks(training(
      "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=3 SLURM_STEP_ID=0 RANK=0 WORLD_SIZE=1 "
      "mpirun -n 2 --oversubscribe --allow-run-as-root --bind-to none --mca oob_tcp_if_include lo "
      "--mca plm isolated",
      "--out run" + port_flag()));
  ASSERT_EQ(ranks.wait_for(120), 0) << ranks.errors();
  EXPECT_EQ(replicas_of("run"), 2);
}

TEST_F(Surroundings, WithoutLocalRankAMachineHasOneProcess) {
  const std::string flags = "--out run" + port_flag();
  Process first(training("RANK=0 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1", flags));
  Process second(training("RANK=1 WORLD_SIZE=2 MASTER_ADDR=127.0.0.1", flags));
  for (Process* rank : {&first, &second}) ASSERT_EQ(rank->wait_for(120), 0) << rank->errors();
  EXPECT_EQ(replicas_of("run"), 2);
}

TEST_F(Surroundings, FlagsJoinCommandsThatWereEachLaunchedAlone) {
  const std::string step = "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=1 SLURM_STEP_ID=0";
  const std::string flags = "--out run --world-size 2" + port_flag();
  Process first(training(step, flags + " --rank 0"));
  Process second(training(step, flags + " --rank 1"));
  for (Process* rank : {&first, &second}) ASSERT_EQ(rank->wait_for(120), 0) << rank->errors();
  EXPECT_EQ(replicas_of("run"), 2);
}

TEST_F(Surroundings, NothingIsLeftInSharedMemoryOrTheTemporaryFolder) {
  fs::create_directories(scratch / "tmp");
  for (const std::string ending : {"", "TINY_SIGNAL=9 1 train"}) {
    fs::remove_all(scratch / "run");
    Strings variables{"TMPDIR=" + scratch / "tmp"};
    if (!ending.empty()) variables.push_back(ending);
    const pid_t process = start("train", words("--plugin tiny --out run"), variables);
    EXPECT_EQ(wait(process).status, ending.empty() ? 0 : -SIGKILL);
    EXPECT_FALSE(fs::exists(fmt::format("/dev/shm/__KMP_REGISTERED_LIB_{}_{}", process, getuid())));
    EXPECT_THAT(listing("tmp"), IsEmpty());
  }
}

TEST_F(Surroundings, ControlCharactersInNamesAreShownEscaped) {
  const std::string name = "a\x1b[31m\x7f\xc2\x9b\r\nb\xc3\xa9";
  const std::string shown = "a\\u001b[31m\\u007f\\u009b\\u000d\\u000ab\xc3\xa9";
  for (const std::string& stem : {name, std::string("plain")}) {
    scratch.write_image("data/images/" + stem + ".ppm", 16, 12);
    scratch.write("data/masks/" + stem + ".pgm",
                  "P5\n16 12\n255\n" + std::string(50, '\xFF') + std::string(142, '\0'));
  }
  const Outcome trained = succeed(
      "train", words("--plugin unet_pipe --n_feat 4 --set model.depth=1 --batch-size 1 --data data "
                     "--max-steps 1 --set data.val_split=train --out") +
                   Strings{name});
  const std::string log = read(name + "/train.log");
  const std::string page = read(name + "/report.html");
  scratch.write("data/images/" + name + ".ppm", "P6 damaged");
  const Outcome checked = run("data", words("check data"));
  const Outcome predicted =
      run("predict", words("data/images --out found --checkpoint") + Strings{name});
  for (const std::string& text : {trained.err, log, checked.out, predicted.err})
    EXPECT_THAT(text, HasSubstr(shown));
  for (const std::string& text : {trained.out, trained.err, log, page, checked.out, checked.err,
                                  predicted.out, predicted.err}) {
    for (const char* control : {"\x1b", "\x7f", "\xc2\x9b", "\r"})
      EXPECT_EQ(text.find(control), std::string::npos) << text.substr(0, 2000);
  }

  const Outcome as_json = run("data", words("check data --json"));
  EXPECT_EQ(as_json.out.find('\x7f'), std::string::npos);
  EXPECT_THAT(as_json.json()["problems"][0]["place"].get<std::string>(), HasSubstr(name));
}

}  // namespace
}  // namespace toolkit::test
