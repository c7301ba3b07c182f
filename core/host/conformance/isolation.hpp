// Runs steps that may crash or hang in a child process, which is this program started again.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "host/base/text.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

struct Verdict {
  enum class Status : uint8_t { kPassed, kFailed, kSkipped };

  Status status = Status::kPassed;
  std::string detail{};

  static Verdict failed(std::string why) { return {Status::kFailed, std::move(why)}; }
  static Verdict skipped(std::string why) { return {Status::kSkipped, std::move(why)}; }
  const char* word() const;
};

struct IsolatedStep {
  /// It fails by throwing too. If the last step has none, it is that the child ends well.
  std::function<Verdict()> run;
  /// An earlier step. Unless that passed, this one is skipped.
  std::optional<size_t> needs{};
};

struct Isolation {
  /// Starts a process that comes to the same call of `run_isolated`, with the same steps.
  Strings command;
  double seconds_a_step;
};

/// A verdict for each step. A child runs them in order, and after a crash or a hang another goes on
/// with the next. In the child this returns nothing, and the caller should end quietly.
std::optional<std::vector<Verdict>> run_isolated(Session& session,
                                                 const std::vector<IsolatedStep>& steps,
                                                 const Isolation& isolation);

}  // namespace toolkit
