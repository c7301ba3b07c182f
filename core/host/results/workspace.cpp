#include "host/results/workspace.hpp"

#include <cerrno>
#include <chrono>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace toolkit {

void require_no_file(const fs::path& out) {
  for (fs::path above = out; above.has_relative_path(); above = above.parent_path()) {
    if (fs::is_regular_file(above))
      throw InputError("{}: it is a file; --out takes a folder", above.string());
  }
}

Workspace::Workspace(Session& session, const fs::path& folder)
    : path_(folder / kName / "files"), lock_file_(folder / kName / "lock") {
  require_no_file(folder);
  fs::create_directories(folder);
  for (int attempt = 1; !try_lock(); ++attempt) {
    session.throw_if_stopped();
    if (attempt == 3)
      session.reporter().info("Waiting for another command, which writes to {}", folder.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  discard(path_);
}

Workspace::~Workspace() {
  std::error_code ignored;
  discard(path_);
  fs::remove(lock_file_, ignored);
  ::close(lock_);
  fs::remove(lock_file_.parent_path(), ignored);
}

bool Workspace::try_lock() {
  const fs::path hidden = lock_file_.parent_path();
  const auto failure = [&] {
    return fs::filesystem_error("", hidden.parent_path(), {errno, std::generic_category()});
  };
  if (::mkdir(hidden.c_str(), 0777) != 0 && errno != EEXIST) throw failure();
  // NFS locks only a file that is open for writing, and so no folder.
  lock_ = ::open(lock_file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock_ < 0 && errno == ENOENT && !fs::is_symlink(hidden)) return false;
  if (lock_ < 0) throw failure();
  // A file system without locks must not prevent all work.
  const bool locked = ::flock(lock_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  // The last holder removes the file, perhaps after it was opened here.
  struct stat held{};
  struct stat named{};
  if (locked && ::fstat(lock_, &held) == 0 && ::stat(lock_file_.c_str(), &named) == 0 &&
      held.st_ino == named.st_ino) {
    return true;
  }
  ::close(lock_);
  return false;
}

}  // namespace toolkit
