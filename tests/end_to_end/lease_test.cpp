#include <csignal>
#include <ctime>
#include <deque>

#include "support/storage_test.hpp"

namespace toolkit::test {
namespace {

class Leases : public Storage {
 protected:
  bool wants_s3() const override { return false; }

  /// toolkit-train, from a folder and with a cache of its own.
  Process& job_in(const std::string& folder, const std::string& flags) {
    fs::create_directories(scratch / folder);
    return jobs_.emplace_back(ProcessOptions{
        .arguments = Strings{"env", "-i", "-C", scratch / folder} + variables +
                     Strings{"HOME=" + scratch / folder, "XDG_CACHE_HOME=" + scratch / folder,
                             std::string("TOOLKIT_PLUGIN_PATH=") + TOOLKIT_FIXTURE_FOLDER,
                             TOOLKIT_COMMAND_FOLDER "/toolkit-train"} +
                     words(flags),
        .capture = true});
  }

  /// A run on the server that takes far longer than any test.
  void begin_run() const {
    succeed_with(
        "train",
        "--plugin tiny --epochs 1000000 --threads 1 --set checkpoint.every=0 --max-steps 1 "
        "--out @/run");
  }

  static bool is_training(const Process& job) {
    return comes_true([&] { return job.errors().find("Writing to") != std::string::npos; });
  }

  /// As a job on another machine does.
  void write_lease(int64_t renewals, int64_t age_in_seconds) const {
    write_atomically(scratch / "server/bucket/run/lease-0.json",
                     to_text({{"held", true},
                              {"renewals", renewals},
                              {"renewed", std::time(nullptr) - age_in_seconds},
                              {"machine", "another"}}));
  }

 private:
  std::deque<Process> jobs_;
};

TEST_F(Leases, OfTwoJobsOnOneRunTheSecondIsRefused) {
  begin_run();
  Process& one = job_in("one", "--resume @/run");
  Process& other = job_in("other", "--resume @/run");
  ASSERT_TRUE(comes_true([&] { return one.poll() || other.poll(); }));
  Process& refused = one.poll() ? one : other;
  Process& running = &refused == &one ? other : one;
  EXPECT_EQ(refused.wait(), 2);
  EXPECT_THAT(refused.errors(), HasSubstr("another job is training there"));
  ASSERT_TRUE(is_training(running)) << running.errors();

  EXPECT_EQ(job_in("late", "--resume @/run").wait_for(60), 2);
  EXPECT_FALSE(exists("late/runs"));
  EXPECT_THAT(failure_of(words("--max-steps 2 --resume " + local + "/run")),
              HasSubstr("another job is training there"));

  running.send(SIGINT);
  EXPECT_EQ(running.wait_for(60), 128 + SIGINT) << running.errors();
  EXPECT_THAT(listing("server/bucket/run"), Not(Contains(HasSubstr("lease"))));
}

TEST_F(Leases, AnotherMachinesLeaseHoldsWhileItIsRenewedAndThenLapses) {
  begin_run();
  int64_t renewals = 0;
  write_lease(renewals, 0);
  Process& second = job_in("second", "--resume @/run --max-steps 2");
  ASSERT_TRUE(comes_true([&] {
    write_lease(++renewals, 0);
    return second.poll().has_value();
  }));
  EXPECT_EQ(second.wait(), 2);
  EXPECT_THAT(second.errors(), HasSubstr("another job is training there"));

  write_lease(renewals, 3600);
  succeed_with("train", "--resume @/run --max-steps 2");
  EXPECT_THAT(listing("server/bucket/run"), Not(Contains(HasSubstr("lease"))));
}

TEST_F(Leases, AJobThatWasTakenOverStops) {
  begin_run();
  Process& job = job_in("job", "--resume @/run");
  ASSERT_TRUE(is_training(job)) << job.errors();
  write_lease(0, 0);
  EXPECT_EQ(job.wait_for(60), 1);
  EXPECT_THAT(job.errors(), HasSubstr("another job took the run over"));
  EXPECT_THAT(listing("server/bucket/run"), Contains("lease-0.json"));
}

TEST_F(Leases, TwoCopiesThatHaveBothGoneOnAreNotTakenForOne) {
  begin_run();
  // The first copy's steps never reach the server, and it saves more often than the second.
  fs::copy(scratch / "server/bucket/run", scratch / "earlier", fs::copy_options::recursive);
  succeed_with("train", "--resume @/run --max-steps 7");
  fs::remove_all(scratch / "server/bucket/run");
  fs::rename(scratch / "earlier", scratch / "server/bucket/run");
  ASSERT_EQ(job_in("second", "--resume @/run --max-steps 2").wait_for(60), 0);

  const std::string theirs = read("server/bucket/run/last.safetensors");
  const std::string ours = read(local + "/run/last.safetensors");
  for (const std::string& run : {bucket + "/run", local + "/run"})
    EXPECT_THAT(failure_of(words("--max-steps 8 --resume " + run)), HasSubstr("each gone on"));
  EXPECT_TRUE(read("server/bucket/run/last.safetensors") == theirs);
  EXPECT_TRUE(read(local + "/run/last.safetensors") == ours);
}

}  // namespace
}  // namespace toolkit::test
