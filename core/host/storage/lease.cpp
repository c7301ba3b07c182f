#include "host/storage/lease.hpp"

#include <condition_variable>
#include <ctime>
#include <fstream>
#include <random>

#include <unistd.h>

#include "host/base/json.hpp"
#include "host/base/stopwatch.hpp"

namespace toolkit {
namespace {

constexpr std::chrono::seconds kRenewalPeriod{10};
constexpr double kSecondsToLapse = 60;
/// A lease that is older by its own date has lapsed even if the clocks disagree. S3 refuses a
/// machine whose clock is further off.
constexpr int64_t kSecondsOfClockError = 900;

std::string lease_file_of(const std::string& job) { return fmt::format("lease-{}.json", job); }

std::string random_job_name() {
  std::random_device entropy;
  return fmt::format("{:08x}{:08x}", entropy(), entropy());
}

/// "" if it cannot be read.
std::string line_of_proc(const std::string& file) {
  std::string line;
  std::ifstream stream("/proc/" + file);
  std::getline(stream, line);
  return line;
}

/// The same for processes that see each other under the same ids. It gives no name away.
std::string own_machine() {
  std::error_code absent;
  const std::string text = fmt::format(
      "{} {} {} {}", line_of_proc("sys/kernel/random/boot_id"), line_of_proc("sys/kernel/hostname"),
      fs::read_symlink("/proc/self/ns/pid", absent).string(), getuid());
  return checksum_of(text);
}

/// Tells a process from a later one with its id; "" once it has ended.
std::string start_of_process(int64_t id) {
  constexpr size_t kStartAfterName = 19;  // See proc_pid_stat(5).
  const std::string line = line_of_proc(fmt::format("{}/stat", id));
  const Strings fields = split(trim(line.substr(line.rfind(')') + 1)), ' ');
  return fields.size() > kStartAfterName && fields[0] != "Z" ? fields[kStartAfterName] : "";
}

/// Null while its job is rewriting it, on a server that does so in place.
Json read_lease(const Rclone& rclone, const Address& file) try {
  const Json lease = Json::parse(rclone.read(file), nullptr, false);
  return lease.is_object() ? lease : Json();
} catch (const InputError&) {
  return {};
}

/// Another job's lease, as it is seen over time.
class Rival {
 public:
  enum class Life : uint8_t { kUnknown, kAlive, kDead };

  Life observe(const Json& lease) {
    if (!lease.is_null()) {
      has_changed_ = has_changed_ || (!lease_.is_null() && lease != lease_);
      if (lease != lease_) unchanged_ = {};
      lease_ = lease;
    }
    if (const Json& id = member(lease_, "process");
        member(lease_, "machine") == own_machine() && id.is_number_integer()) {
      return member(lease_, "started") == start_of_process(id) ? Life::kAlive : Life::kDead;
    }
    const Json& renewed = member(lease_, "renewed");
    if (unchanged_.seconds() > kSecondsToLapse ||
        (renewed.is_number() && renewed < std::time(nullptr) - kSecondsOfClockError)) {
      return Life::kDead;
    }
    return has_changed_ ? Life::kAlive : Life::kUnknown;
  }

  /// Otherwise it only asks for it.
  bool holds() const { return member(lease_, "held") == true; }

 private:
  Json lease_;
  Stopwatch unchanged_;
  bool has_changed_ = false;
};

Strings other_leases(const Rclone& rclone, const Address& folder, const std::string& own,
                     const std::set<std::string>& lapsed) {
  Strings names = rclone.list(folder);
  std::erase_if(names, [&](const std::string& name) {
    return !Lease::is_lease_file(name) || name == own || lapsed.contains(name);
  });
  return names;
}

/// One that stays, as without the right to delete, lapses.
void discard_lease(const Address& file) try { Rclone().remove(file); } catch (const Error&) {
  return;
}

/// Returns the lapsed leases once there is no other but `own`. Of jobs that ask at the same time,
/// the one with the lowest name goes on.
std::set<std::string> outlast_rivals(Monitor& monitor, const Address& folder,
                                     const std::string& own) {
  const Rclone rclone(monitor);
  std::set<std::string> lapsed;
  std::map<std::string, Rival> rivals;
  for (bool said = false;; std::this_thread::sleep_for(std::chrono::milliseconds(500))) {
    bool waits = false;
    for (const std::string& name : other_leases(rclone, folder, own, lapsed)) {
      Rival& rival = rivals[name];
      const Rival::Life life = rival.observe(read_lease(rclone, folder / name));
      if (life == Rival::Life::kDead) {
        lapsed.insert(name);
        discard_lease(folder / name);
      } else if (life == Rival::Life::kAlive && (rival.holds() || own.empty() || name < own)) {
        throw InputError(
            "{}: another job is training there; wait for it to end, or choose another --out",
            folder.text());
      } else {
        waits = true;
      }
    }
    if (!waits) return lapsed;
    monitor.throw_if_stopped();
    if (!std::exchange(said, true)) {
      monitor.reporter().info(
          "Another job has the lease on {}; waiting up to {} s to see if it lives", folder.text(),
          kSecondsToLapse);
    }
  }
}

}  // namespace

bool Lease::is_lease_file(const std::string& name) {
  return name.starts_with("lease-") && name.ends_with(".json");
}

void Lease::require_free(Monitor& monitor, const Address& folder) {
  outlast_rivals(monitor, folder, "");
}

Lease::Lease(Monitor& monitor, Address folder, fs::path draft)
    : folder_(std::move(folder)), draft_(std::move(draft)), job_(random_job_name()) {
  thread_ = std::jthread([this](const std::stop_token& stop) { keep_alive(stop); });
  try {
    renew();
    std::set<std::string> lapsed = outlast_rivals(monitor, folder_, lease_file_of(job_));
    const std::lock_guard lock(renewing_);
    lapsed_ = std::move(lapsed);
    held_ = true;
    write();
  } catch (...) {
    withdraw();
    throw;
  }
}

Lease::~Lease() { withdraw(); }

void Lease::withdraw() {
  thread_.request_stop();
  thread_.join();
  std::error_code ignored;
  fs::remove(draft_, ignored);
  discard_lease(folder_ / lease_file_of(job_));
}

bool Lease::renew() {
  const std::lock_guard lock(renewing_);
  if (held_ && !lost_) {
    lost_ = std::ranges::any_of(
        other_leases(rclone_, folder_, lease_file_of(job_), lapsed_), [&](const std::string& name) {
          return member(read_lease(rclone_, folder_ / name), "held") == true;
        });
  }
  if (!lost_) write();
  return !lost_;
}

void Lease::write() {
  const Json lease{{"held", held_},
                   {"renewals", renewals_++},
                   {"renewed", std::time(nullptr)},
                   {"machine", own_machine()},
                   {"process", getpid()},
                   {"started", start_of_process(getpid())}};
  write_atomically(draft_, to_text(lease) + "\n");
  rclone_.upload({"copyto", "--retries=1"}, draft_, folder_ / lease_file_of(job_));
}

void Lease::keep_alive(const std::stop_token& stop) {
  std::mutex idle;
  std::unique_lock lock(idle);
  std::condition_variable_any sleeper;
  while (!sleeper.wait_for(lock, stop, kRenewalPeriod, [&] { return stop.stop_requested(); })) {
    try {
      renew();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the uploads report a server that is down.
    }
  }
}

}  // namespace toolkit
