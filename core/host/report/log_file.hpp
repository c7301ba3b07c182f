#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "host/base/files.hpp"
#include "host/base/reporter.hpp"

namespace toolkit {

/// Passes messages on, and copies them, with the time, to a file. Those that come before the file
/// is opened are kept for it.
class LogFile : public Reporter {
 public:
  explicit LogFile(Reporter& next) : next_(next) {}

  void open(const fs::path& path);
  /// To the file alone. A failure to write is ignored, so that it cannot hide what is being logged.
  void note(const std::string& message);

  void log(Level level, const std::string& message) override;
  void progress(const Progress& progress) override { next_.progress(progress); }

 private:
  Reporter& next_;
  std::mutex mutex_;
  std::optional<File> file_;
  std::string unwritten_;
};

}  // namespace toolkit
