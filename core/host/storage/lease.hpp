// The right to write to a remote folder, for one job at a time.
//
// rclone has no atomic test-and-set, so each job writes a file of its own and then looks for those
// of others: of two that do so, at least one sees the other. A job rewrites its file every few
// seconds, and one that stays the same for a minute has lapsed, whatever the machines' clocks say.
#pragma once

#include <mutex>
#include <set>
#include <thread>

#include "host/storage/rclone.hpp"

namespace toolkit {

class Lease {
 public:
  /// Throws an InputError if another job has it. If that job may have died, waits to see. `draft`
  /// is a local file for this object's use.
  Lease(Monitor& monitor, Address folder, fs::path draft);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// Gives it up.
  ~Lease();

  /// Throws or waits as the constructor would, but takes nothing.
  static void require_free(Monitor& monitor, const Address& folder);
  static bool is_lease_file(const std::string& name);

  /// A random name for this job.
  const std::string& job() const { return job_; }

  /// Renews it now. False if another job has taken it, as one may after this one was cut off or
  /// suspended. Throws if the server cannot be reached. Thread-safe.
  bool renew();

 private:
  void write();
  void keep_alive(const std::stop_token& stop);
  void withdraw();

  const Address folder_;
  const fs::path draft_;
  const std::string job_;
  const Rclone rclone_{};

  std::mutex renewing_;
  std::set<std::string> lapsed_;  ///< The files of the jobs that this one took over from.
  int64_t renewals_ = 0;
  bool held_ = false;  ///< Until then it only asks for it.
  bool lost_ = false;

  std::jthread thread_;
};

}  // namespace toolkit
