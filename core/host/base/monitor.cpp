#include "host/base/monitor.hpp"

#include "host/base/error.hpp"

namespace toolkit {

void Monitor::throw_if_stopped() const {
  if (stop_requested()) throw Cancelled("interrupted");
}

void Monitor::log_once(Level level, const std::string& message) {
  const std::lock_guard lock(logged_mutex_);
  if (logged_.insert(message).second) reporter_.log(level, message);
}

void Monitor::add_problem(Problem problem) {
  const std::lock_guard lock(problems_mutex_);
  if (seen_problems_.emplace(problem.place, problem.message).second) {
    problems_.push_back(std::move(problem));
  }
}

std::vector<Problem> Monitor::take_problems() {
  const std::lock_guard lock(problems_mutex_);
  return std::exchange(problems_, {});
}

}  // namespace toolkit
