#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "host/base/reporter.hpp"

namespace toolkit {

/// A flaw in the user's data.
struct Problem {
  bool is_error;  ///< Something had to be left out, rather than mended.
  std::string place;
  std::string message;
};

/// A piece of work's link to whoever started it: its messages, the problems that it finds, and the
/// request to stop. Thread-safe.
class Monitor {
 public:
  /// Work stops, at the next safe point, once `stop` is set.
  Monitor(Reporter& reporter, const std::atomic<bool>& stop) : reporter_(reporter), stop_(stop) {}

  Reporter& reporter() const { return reporter_; }
  bool stop_requested() const { return stop_.load(); }
  const std::atomic<bool>& stop_flag() const { return stop_; }
  void throw_if_stopped() const;

  /// Passes on a message, unless it has been said before.
  void log_once(Level level, const std::string& message);

  /// A problem that was added before is ignored.
  void add_problem(Problem problem);
  /// Those added since the last call.
  std::vector<Problem> take_problems();

 private:
  Reporter& reporter_;
  const std::atomic<bool>& stop_;

  std::mutex problems_mutex_;
  std::vector<Problem> problems_;
  std::set<std::pair<std::string, std::string>> seen_problems_;

  std::mutex logged_mutex_;
  std::set<std::string> logged_;
};

}  // namespace toolkit
