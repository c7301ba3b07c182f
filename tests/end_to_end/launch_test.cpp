#include <csignal>
#include <deque>
#include <thread>

#include "host/base/process.hpp"
#include "host/base/stopwatch.hpp"
#include "host/distributed/store.hpp"
#include "support/scaling_test.hpp"

namespace toolkit::test {
namespace {

class Launchers : public ScalingTest {
 protected:
  /// toolkit-train in the scratch folder, after `before`: variables, and then perhaps a launcher.
  Process& launch(const Strings& before, const std::string& flags) {
    return started_.emplace_back(ProcessOptions{
        .arguments = Strings{"env", "-i", "-C", scratch.path(), "PATH=" + environment("PATH"),
                             "HOME=" + scratch.path(),
                             std::string("TOOLKIT_PLUGIN_PATH=") + TOOLKIT_FIXTURE_FOLDER} +
                     before + Strings{TOOLKIT_COMMAND_FOLDER "/toolkit-train"} + words(flags),
        .capture = true});
  }

  static std::string free_port() { return std::to_string(StoreServer("127.0.0.1", 0).port()); }

  /// All that were launched succeed, with the result that --nproc gives.
  void expect_as_spawned(const std::string& run, int ranks = 2) {
    for (Process& process : started_) EXPECT_EQ(process.wait_for(120), 0) << process.errors();
    train(fmt::format("{}--nproc {}", tiny, ranks), "spawned-" + run);
    expect_identical(run, "spawned-" + run);
  }

  /// The ranks of a command that spawned them, once they are training.
  std::vector<pid_t> ranks_of(const Process& supervisor) const {
    EXPECT_TRUE(soon([&] { return supervisor.errors().find("Epoch 2/") != std::string::npos; }));
    Process children(
        {.arguments = words(fmt::format("pgrep -P {}", supervisor.id())), .capture = true});
    EXPECT_EQ(children.wait(), 0);
    std::vector<pid_t> ranks;
    for (const std::string& id : split(trim(children.output()), '\n'))
      ranks.push_back(std::stoi(id));
    return ranks;
  }

  static bool soon(const std::function<bool()>& holds) {
    for (const Stopwatch watch; watch.seconds() < 60;
         std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
      if (holds()) return true;
    }
    return false;
  }

  /// A process that has ended has no program, even before it is reaped.
  static bool has_ended(pid_t process) { return !fs::exists(fmt::format("/proc/{}/exe", process)); }

  const std::string tiny = "--plugin tiny --batch-size 2 ";
  const std::string endless = tiny + "--epochs 1000000 --out run ";

 private:
  std::deque<Process> started_;
};

TEST_F(Launchers, TheScriptsFlagsJoinCommandsThatEachSpawnOrNot) {
  const std::string url =
      "--world-size 2 --dist-backend gloo --dist-url tcp://127.0.0.1:" + free_port();
  for (const char* rank : {"1", "0"}) launch({}, tiny + url + " --out flags --rank " + rank);
  expect_as_spawned("flags");
  const std::string address = "--world-size 2 --nproc 2 --addr localhost --port " + free_port();
  for (const char* rank : {"0", "1"}) launch({}, tiny + address + " --out nodes --rank " + rank);
  expect_as_spawned("nodes", 4);
}

TEST_F(Launchers, SlurmsVariables) {
  const std::string port = "MASTER_PORT=" + free_port();
  for (const std::string rank : {"0", "1"})
    launch({"SLURM_PROCID=" + rank, "SLURM_LOCALID=0", "SLURM_NTASKS=2", "SLURM_STEP_ID=0",
            "MASTER_ADDR=127.0.0.1", port},
           tiny + "--out slurm");
  expect_as_spawned("slurm");
}

TEST_F(Launchers, OpenMpi) {
  // On one machine it needs no interface but loopback.
  launch(words("mpirun -n 2 --oversubscribe --allow-run-as-root --bind-to none --mca "
               "oob_tcp_if_include lo --mca plm isolated"),
         tiny + "--out mpi --port " + free_port());
  expect_as_spawned("mpi");
}

TEST_F(Launchers, Torchrun) {
  const std::string torchrun = environment("TOOLKIT_TEST_TORCHRUN");
  if (torchrun.empty()) GTEST_SKIP() << "TOOLKIT_TEST_TORCHRUN does not name PyTorch's torchrun";
  launch(Strings{torchrun} +
             words("--no-python --nproc-per-node 2 --master-addr 127.0.0.1 --master-port " +
                   free_port()),
         tiny + "--out torchrun");
  expect_as_spawned("torchrun");
}

TEST_F(Launchers, RanksThatDisagreeOrDoNotComeAreNamed) {
  const std::string flags = tiny + "--world-size 2 --port " + free_port();
  Process& first = launch({}, flags + " --rank 0");
  Process& second = launch({}, flags + " --rank 1 --lr 0.5");
  for (Process* rank : {&first, &second}) {
    EXPECT_EQ(rank->wait_for(60), 2);
    EXPECT_THAT(rank->errors(), HasSubstr("error: rank 1: its optimizer.lr is not rank 0's"));
  }
  train(tiny + "--max-steps 1", "begun");
  const std::map<std::string, std::string> differences{{"--recompute always", "parallel.recompute"},
                                                       {"--set loss.use=uneven", "loss"},
                                                       {"--resume begun", "step"}};
  for (const auto& [flag, key] : differences) {
    Process& other = launch({}, flags + " --rank 1 " + flag);
    EXPECT_THAT(error_of("train", words(flags + " --rank 0")), HasSubstr("rank 1: its " + key));
    EXPECT_EQ(other.wait_for(60), 2);
  }
  EXPECT_THAT(error_of("train", words(flags + " --rank 0 --dist-timeout 1"), 1),
              HasSubstr("rank 1 of 2 did not come"));
  EXPECT_THAT(error_of("train", words(flags + " --rank 1 --dist-timeout 1"), 1),
              HasSubstr("rank 0 did not answer"));
  EXPECT_FALSE(exists("runs"));
}

TEST_F(Launchers, AKilledRankIsNamedByAllTheOthersAndTheRunResumesExactly) {
  const std::string flags = tiny + "--out killed --world-size 3 --port " + free_port() + " --rank ";
  Process& first = launch({}, flags + "0");
  Process& killed = launch({"TINY_SIGNAL=9 4 train"}, flags + "1");
  Process& last = launch({}, flags + "2");
  EXPECT_EQ(killed.wait_for(60), -SIGKILL);
  for (Process* rank : {&first, &last}) {
    EXPECT_EQ(rank->wait_for(30), 1);
    EXPECT_THAT(rank->errors(), HasSubstr("error: rank 1 has ended without a word"));
  }
  succeed("train", words("--resume killed --nproc 3"));
  train(tiny + "--nproc 3", "unbroken");
  expect_identical("killed", "unbroken");
}

TEST_F(Launchers, SpawnedRanksListenOnLoopbackAndNoneOutlivesAKilledOne) {
  Process& supervisor = launch({}, endless + "--nproc 3");
  const std::vector<pid_t> ranks = ranks_of(supervisor);
  ASSERT_EQ(ranks.size(), 3);
  Process sockets({.arguments = words("ss -Hlntp"), .capture = true});
  sockets.wait();
  for (const pid_t process : {supervisor.id(), ranks[0], ranks[1], ranks[2]}) {
    Strings lines = split(sockets.output(), '\n');
    std::erase_if(lines, [&](const std::string& line) {
      return line.find(fmt::format("pid={},", process)) == std::string::npos;
    });
    EXPECT_THAT(lines, AllOf(Not(IsEmpty()), ::testing::Each(HasSubstr(" 127.0.0.1:"))));
  }

  kill(ranks[1], SIGKILL);
  EXPECT_EQ(supervisor.wait_for(30), 1);
  EXPECT_THAT(supervisor.errors(),
              HasSubstr(fmt::format("error: rank 1 (process {}) was ended by signal 9", ranks[1])));
  EXPECT_TRUE(std::ranges::all_of(ranks, has_ended));
  EXPECT_THAT(succeed("train", words("--resume run --max-time 1s")).err,
              HasSubstr("Resuming after step"));
}

TEST_F(Launchers, ASignalToTheSupervisorStopsItsRanksWithACheckpoint) {
  Process& supervisor = launch({}, endless + "--nproc 2");
  const std::vector<pid_t> ranks = ranks_of(supervisor);
  supervisor.send(SIGINT);
  EXPECT_EQ(supervisor.wait_for(30), 128 + SIGINT);
  EXPECT_THAT(supervisor.errors(),
              HasSubstr(fmt::format("interrupted after step {} of", losses("run").size())));
  EXPECT_TRUE(std::ranges::all_of(ranks, has_ended));

  fs::remove_all(scratch / "run");
  Process& killed = launch({}, endless + "--nproc 2");
  const std::vector<pid_t> orphans = ranks_of(killed);
  killed.send(SIGKILL);
  EXPECT_TRUE(soon([&] { return std::ranges::all_of(orphans, has_ended); }));
}

}  // namespace
}  // namespace toolkit::test
