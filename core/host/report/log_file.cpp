#include "host/report/log_file.hpp"

#include <ctime>

#include <fcntl.h>
#include <fmt/chrono.h>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {

void LogFile::open(const fs::path& path) {
  const std::lock_guard lock(mutex_);
  file_.emplace(path, O_WRONLY | O_CREAT | O_APPEND).append(std::exchange(unwritten_, ""));
}

void LogFile::note(const std::string& message) {
  const std::lock_guard lock(mutex_);
  unwritten_ += fmt::format("{:%Y-%m-%d %H:%M:%S} {}\n", fmt::localtime(std::time(nullptr)),
                            printable(hide_credentials(message), Lines::kOne));
  if (!file_) return;
  try {
    file_->append(unwritten_);
    unwritten_.clear();
  } catch (const Error&) {
    return;  // The text waits for the next message.
  }
}

void LogFile::log(Level level, const std::string& message) {
  next_.log(level, message);
  note(level == Level::kWarning ? "warning: " + message : message);
}

}  // namespace toolkit
