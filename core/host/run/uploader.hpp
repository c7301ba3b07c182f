#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "host/run/remote_run.hpp"
#include "host/storage/lease.hpp"

namespace toolkit {

/// Keeps a remote folder up with a run's local one, on a thread of its own, so that training waits
/// neither for the network nor for a server that is down. It changes none of the run's files.
class Uploader {
 public:
  /// Of the names of periodic checkpoints, those to remove.
  using Pruning = std::function<Strings(const Strings&)>;

  /// Throws if the remote folder cannot be written, holds another run or a later state, or is
  /// another job's. It is this one's until `finish`.
  Uploader(Session& session, fs::path folder, Address address);
  Uploader(const Uploader&) = delete;
  Uploader& operator=(const Uploader&) = delete;
  /// Finishes, with a warning in the place of the exception.
  ~Uploader();

  const Address& address() const { return address_; }

  /// Has all that is new uploaded, now that the last checkpoint was written. What fails is reported
  /// and tried again. Throws if another job has taken the remote folder over.
  void saved();
  /// Applies to the remote folder after its next upload.
  void prune(Pruning pruning);
  /// Uploads what is left. Throws if that fails three times.
  void finish();

 private:
  /// The files' stamps.
  using Versions = std::map<fs::path, std::string>;

  void work();
  bool still_owns_remote(const UploadState& state);
  [[noreturn]] void throw_displaced() const;
  void send(const UploadState& state, const Pruning& pruning);
  void send_state(UploadState state);
  Versions set_aside_changes(const fs::path& outbox) const;
  void drop_what_is_there(const fs::path& outbox) const;

  Reporter& reporter_;
  const fs::path folder_;
  const Address address_;
  const Rclone rclone_{};
  std::optional<Lease> lease_;
  std::string job_;
  Versions sent_;
  int64_t sent_saves_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  UploadState state_;
  Pruning pruning_;
  bool pending_ = false;
  bool finishing_ = false;
  bool displaced_ = false;  ///< Another job has taken over, so nothing more may be sent.
  std::string failure_;     ///< Of the latest attempt.
  std::thread thread_;
};

}  // namespace toolkit
