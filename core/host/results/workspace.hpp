#pragma once

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

/// Throws if a file is in the way of the folder that --out names.
void require_no_file(const fs::path& out);

/// A hidden folder within a folder of results. One process has it at a time, and others wait.
class Workspace {
 public:
  static constexpr const char* kName = ".toolkit-staging";

  /// Creates `folder` if need be, and clears what a killed process left in the workspace.
  Workspace(Session& session, const fs::path& folder);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  /// Removes it, with all that it still holds.
  ~Workspace();

  const fs::path& path() const { return path_; }

 private:
  /// False if another process has the lock, or had it just now.
  bool try_lock();

  fs::path path_;
  fs::path lock_file_;
  int lock_ = -1;
};

}  // namespace toolkit
