#pragma once

#include <mutex>
#include <string>

#include "host/base/reporter.hpp"
#include "host/base/stopwatch.hpp"

namespace toolkit::app {

/// Messages on stderr: with a progress bar on a terminal, as plain lines elsewhere. Names come
/// from files, so whatever passes through has its control characters escaped.
class Console : public Reporter {
 public:
  Console();

  void log(Level level, const std::string& message) override;
  void progress(const Progress& progress) override;

  /// Must be called before other threads log.
  void show_details() { shows_details_ = true; }

  /// Writes a result to stdout.
  void print(const std::string& text);

 private:
  void erase_bar();

  const bool terminal_;
  bool shows_details_ = false;
  std::mutex mutex_;
  bool bar_shown_ = false;
  Stopwatch since_output_;
};

}  // namespace toolkit::app
