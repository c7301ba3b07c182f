#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "host/base/reporter.hpp"
#include "host/plugin/call.hpp"

namespace toolkit {

class Reader;
class Registry;

/// What the components of one piece of work share. It must outlive them. Thread-safe.
class Session {
 public:
  /// Work stops, at the next safe point, once `stop` is set.
  Session(const Registry& registry, Reporter& reporter, const std::atomic<bool>& stop);
  /// The same plugins and stop flag, with other messages.
  Session(const Session& parent, Reporter& reporter);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Registry& registry() const { return registry_; }
  Reporter& reporter() const { return reporter_; }
  bool stop_requested() const { return stop_.load(); }
  const std::atomic<bool>& stop_flag() const { return stop_; }
  void throw_if_stopped() const;

  /// The first record that its reader makes of `source`.
  tk_record read(const tk_source& source);
  /// Throws if no reader claims the path.
  const Reader& reader_of(const std::string& path);

  /// Passes on a plugin's message, unless it has been said before.
  void log_once(Level level, const std::string& message);

  /// A problem that was added before is ignored.
  void add_problem(Problem problem);
  /// Those added since the last call.
  std::vector<Problem> take_problems();

 private:
  const Registry& registry_;
  Reporter& reporter_;
  const std::atomic<bool>& stop_;

  std::mutex readers_mutex_;
  std::map<std::string, std::unique_ptr<Reader>> readers_;

  std::mutex problems_mutex_;
  std::vector<Problem> problems_;
  std::set<std::pair<std::string, std::string>> seen_problems_;

  std::mutex logged_mutex_;
  std::set<std::string> logged_;
};

}  // namespace toolkit
