// A run whose folder is in object storage. It is written to a local folder, and uploaded from
// there.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"
#include "host/storage/rclone.hpp"

namespace toolkit {

/// The file by which a local folder and its remote one tell whether they hold the same run, and
/// which of them is ahead.
struct UploadState {
  static constexpr const char* kFile = "upload.json";

  std::string run;      ///< A random name. Empty for a run that was uploaded by other means.
  int64_t saves = 0;    ///< How often its last checkpoint has been written.
  std::string address;  ///< In a local folder only: where it is uploaded to. Empty if nowhere.
  /// For each job that this state builds on, `saves` after its last. Two copies of a run that have
  /// both gone on differ here, whatever their counts.
  std::map<std::string, int64_t> jobs{};

  /// Whether this is the other state, or one that followed from it.
  bool builds_on(const UploadState& other) const;

  /// Nothing if the text is damaged.
  static std::optional<UploadState> parse(const std::string& text);
  static UploadState of(const fs::path& folder);
  void write(const fs::path& folder) const;
};

/// The remote folder's state; nothing if it holds no run.
std::optional<UploadState> remote_state(const Rclone& rclone, const Address& folder);

/// Throws unless the local folder may be uploaded over the remote one.
void require_same_run(const fs::path& folder, const Address& address,
                      const std::optional<UploadState>& remote);

/// Throws if `resume` is of a remote run in which another job is training.
void require_idle_run(Session& session, const std::string& resume);

/// What --resume names, as a local path. A remote run is fetched into its local folder, without
/// the periodic checkpoints; a local folder that is ahead of it is left as it is.
fs::path fetch_run(Session& session, const std::string& resume);

/// What --out names, as a local folder. `resume` is local. Throws if it is remote and holds another
/// run.
fs::path place_run(Session& session, const std::string& out, const fs::path& resume);

}  // namespace toolkit
