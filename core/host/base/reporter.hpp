#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace toolkit {

enum class Level : uint8_t {
  kDetail,  ///< For the log file, and for whoever asks to see it.
  kInfo,
  kWarning,
};

struct Progress {
  std::string label;
  int64_t done = 0;
  int64_t total = 0;  ///< The work is over once `done` reaches it.
  std::string detail{};
};

/// Where the host's messages go; it prints nothing itself. Called from any thread.
class Reporter {
 public:
  virtual ~Reporter() = default;
  virtual void log(Level level, const std::string& message) = 0;
  virtual void progress(const Progress& progress) = 0;

  template <class... Arguments>
  void info(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    log(Level::kInfo, fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  template <class... Arguments>
  void warn(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    log(Level::kWarning, fmt::format(format, std::forward<Arguments>(arguments)...));
  }
};

class Silence : public Reporter {
 public:
  void log(Level /*level*/, const std::string& /*message*/) override {}
  void progress(const Progress& /*progress*/) override {}
};

}  // namespace toolkit
