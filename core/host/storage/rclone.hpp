#pragma once

#include <optional>
#include <string>

#include "host/base/files.hpp"
#include "host/base/text.hpp"
#include "host/components/session.hpp"
#include "host/storage/address.hpp"

namespace toolkit {

/// Runs the program rclone. A failure throws, naming the address, with no credential in the
/// message. Thread-safe.
class Rclone {
 public:
  /// A request to stop the session ends a transfer.
  explicit Rclone(const Session& session) : session_(&session) {}
  /// Transfers go on to their end, as the last upload of an interrupted run must.
  Rclone() = default;

  bool is_file(const Address& address) const;
  /// The files and folders in a folder; none if it does not exist.
  Strings list(const Address& folder) const;
  std::string read(const Address& file) const;

  /// `command` is "copy", "copyto" or "sync", and then rclone's flags.
  void download(Strings command, const Address& from, const fs::path& to) const;
  void upload(Strings command, const fs::path& from, const Address& to) const;
  void remove(const Address& file) const;

 private:
  /// What it printed; nothing if it found no such file or folder.
  std::optional<std::string> run(Strings command, const Strings& operands, const Address& address,
                                 tk_status on_failure) const;

  const Session* session_ = nullptr;
};

/// Tells apart servers that the same public address could mean. It may hold credentials.
std::string server_of(const Address& address);

}  // namespace toolkit
