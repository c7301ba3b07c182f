#pragma once

#include <map>
#include <optional>
#include <string>

#include "host/base/address.hpp"
#include "host/base/files.hpp"
#include "host/base/monitor.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// By the path below a folder; a single file's is by its name.
using Checksums = std::map<std::string, std::string>;

/// From lines as md5sum writes them. Those without a checksum are left out.
Checksums parse_checksums(const std::string& text);

/// Runs the program rclone. A failure throws, naming the address, with no credential in the
/// message. Thread-safe.
class Rclone {
 public:
  /// A request to stop ends a transfer.
  explicit Rclone(const Monitor& monitor) : monitor_(&monitor) {}
  /// Transfers go on to their end, as the last upload of an interrupted run must.
  Rclone() = default;

  bool is_file(const Address& address) const;
  /// The files and folders in a folder; none if it does not exist.
  Strings list(const Address& folder) const;
  std::string read(const Address& file) const;

  /// Of those files at the address whose contents the server can vouch for.
  Checksums checksums(const Address& address, const Strings& filters = {}) const;
  /// Of local files, of the kind that the address's server has; none if it has none.
  Checksums local_checksums(const fs::path& path, const Address& address) const;

  /// `command` is "copy", "copyto" or "sync", and then rclone's flags. No file is passed over for
  /// its size and time.
  void download(Strings command, const Address& from, const fs::path& to) const;
  void upload(Strings command, const fs::path& from, const Address& to) const;
  void remove(const Address& file) const;

 private:
  struct Backend {
    bool is_s3 = false;
    std::string hash;  ///< Its first kind of checksum; "" if it has none.
  };

  Backend backend_of(const Address& address) const;
  bool is_encrypted_by_kms(const Address& file) const;
  /// What it printed; nothing if it found no such file or folder.
  std::optional<std::string> ask(Strings command, const std::string& operand,
                                 const Address& address) const;

  const Monitor* monitor_ = nullptr;
};

}  // namespace toolkit
