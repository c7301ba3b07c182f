#include "common/ranks.hpp"

#include <csignal>
#include <cstring>
#include <deque>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "host/base/process.hpp"
#include "host/distributed/store.hpp"

namespace toolkit::app {
namespace {

/// The supervisor's process id, and the descriptor of the file to which ranks add their errors.
constexpr const char* kSupervisor = "TOOLKIT_SUPERVISOR";

/// After a failure, ranks end by themselves unless they have not met yet, or are suspended.
constexpr double kSecondsToAsk = 5;
constexpr double kSecondsToKill = 20;

std::optional<int64_t> supervisor_number(size_t index) {
  const Strings numbers = split(environment(kSupervisor), ' ');
  return numbers.size() == 2 ? parse_int(numbers[index]) : std::nullopt;
}

class Supervisor {
 public:
  Supervisor(const Invocation& invocation, const Launch& launch)
      : first_rank_(launch.rank), errors_(memfd_create("errors", 0)) {
    if (errors_ < 0 || fcntl(errors_, F_SETFL, O_APPEND) != 0)
      throw Failure("cannot make a file for the ranks' errors");
    for (int64_t local = 0; local < launch.local_size; ++local) {
      ranks_.emplace_back(
          ProcessOptions{.arguments = invocation.command_line(),
                         .environment = {launch.variable_for(local),
                                         {kSupervisor, fmt::format("{} {}", getpid(), errors_)}}});
    }
  }
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { close(errors_); }

  void wait(const Session& session) {
    bool asked = false;
    for (std::optional<Stopwatch> since_failure; poll();) {
      if (!since_failure && failure_ && failure_->status() != TK_CANCELLED) since_failure.emplace();
      const double late = since_failure ? since_failure->seconds() : 0;
      if ((session.stop_requested() || late > kSecondsToAsk) && !std::exchange(asked, true))
        send_to_all(SIGTERM);
      if (late > kSecondsToKill) send_to_all(SIGKILL);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    if (failure_) throw_error(failure_->status(), failure_->what());
  }

 private:
  void send_to_all(int number) const {
    for (const Process& rank : ranks_) rank.send(number);
  }

  /// Whether any still runs.
  bool poll() {
    bool running = false;
    std::optional<size_t> failed;
    for (size_t local = 0; local < ranks_.size(); ++local) {
      const std::optional<int> status = ranks_[local].poll();
      running |= !status;
      if (status.value_or(0) < 0 || (status.value_or(0) > 0 && !failed)) failed = local;
    }
    if (failed && !failure_) failure_ = failure_of(*failed);
    return running;
  }

  Error failure_of(size_t local) {
    const int status = ranks_[local].wait();
    const std::string who =
        fmt::format("rank {} (process {})", first_rank_ + local, ranks_[local].id());
    if (status < 0) {
      return Failure("{} was ended by signal {} ({}){}", who, -status, sigdescr_np(-status),
                     status == -SIGKILL ? ", as by a lack of memory" : "");
    }
    const Strings lines = split(read_bytes(fmt::format("/proc/self/fd/{}", errors_)), '\n');
    if (!lines.empty()) {
      const Json first = Json::parse(lines.front());
      return {first[0], first[1]};
    }
    if (status > 128) return Cancelled("{} was interrupted", who);
    return Failure("{} exited with status {}", who, status);
  }

  int64_t first_rank_;
  int errors_;
  std::deque<Process> ranks_;
  std::optional<Error> failure_;
};

}  // namespace

Flags scaling_flags() {
  return {
      {"amp", "", "train in mixed precision", "precision.amp", "true"},
      {"amp-type", "NAME", "with --amp: bfloat16 or float16", "precision.type"},
      {"opt-level", "O0..O3", "with --amp: apex's level (default: O2)", "precision.level"},
      {"loss-scale", "X|dynamic", "scale the loss, and skip steps that are not finite",
       "precision.loss_scale"},
      {"ema", "", "keep and validate a moving average of the weights", "ema.enabled", "true"},
      {"nproc", "N", "train that many replicas on this machine, each with its own batch",
       "parallel.nproc"},
      {"sync", "", "take batch norm's statistics over all replicas", "parallel.sync_norm", "true"},
      {"pipeline", "N", "split the model's stages over that many processes", "parallel.pipeline"},
      {"micro-batches", "N", "pieces to cut a batch into (default: 4 in a pipeline)",
       "parallel.micro_batches"},
      {"recompute", "MODE", "always, except_last or never: trade time for memory",
       "parallel.recompute"},
      {"balance", "time|size", "what a pipeline's partitions are even in", "parallel.balance"},
      {"device-list", "N,N", "the devices that this machine's processes take", "devices"},
      {"multiprocessing-distributed", "", "start a process for each device", "launch.per_device",
       "true"},
      {"launcher", "NAME", "none, pytorch, slurm or mpi (default: whichever is found)",
       "launch.launcher"},
      {"world-size", "N", "without a launcher, how many commands make the run",
       "launch.world_size"},
      {"rank", "N", "which of them this is, from 0", "launch.rank"},
      {"dist-url", "URL", "where the ranks meet: tcp://HOST:PORT or env://", "launch.url"},
      {"addr", "HOST", "rank 0's address, in the place of MASTER_ADDR", "launch.address"},
      {"port", "N", "its port, in the place of MASTER_PORT", "launch.port"},
      {"dist-backend", "NAME", "gloo or nccl", "launch.backend"},
      {"dist-timeout", "SECONDS", "how long a rank may be absent or silent (default: 300)",
       "launch.timeout"}};
}

void supervise(const Invocation& invocation, Launch launch) {
  std::optional<StoreServer> place;
  if (launch.serves) launch.port = place.emplace(store_host(launch), launch.port).port();
  Supervisor(invocation, launch).wait(invocation.session);
}

void follow_supervisor() {
  const std::optional<int64_t> supervisor = supervisor_number(0);
  if (!supervisor) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != *supervisor) _exit(1);
}

bool hand_to_supervisor(const Error& error) {
  const std::optional<int64_t> errors = supervisor_number(1);
  const std::string line = to_text(Json::array({error.status(), error.what()})) + "\n";
  return errors && write(static_cast<int>(*errors), line.data(), line.size()) == std::ssize(line);
}

}  // namespace toolkit::app
