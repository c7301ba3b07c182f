#include "host/distributed/heartbeat.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "host/base/stopwatch.hpp"
#include "host/base/threads.hpp"

namespace toolkit {
namespace {

using Seconds = std::chrono::duration<double>;

/// How long the main thread gets to fail by itself, and a last word to be delivered.
constexpr Seconds kGrace{3};

}  // namespace

/// The threads share it, since one that waits for a silent peer cannot be joined.
struct Heartbeat::State {
  // Each link is a group of its own, since Gloo closes a whole group when one peer times out.
  Group from_previous;
  Group to_next;
  int64_t previous = 0;
  double timeout = 0;
  Abandon abandon;

  std::mutex mutex;
  std::condition_variable changed;
  std::optional<Error> reason;
  bool closing = false;
  bool has_spoken = false;  ///< Its last word is out, or cannot be.
  bool has_heard = false;   ///< Likewise the previous rank's.

  Error set_reason(const Error& error) {
    const std::lock_guard lock(mutex);
    if (!reason) reason = error;
    changed.notify_all();
    return reason.value_or(error);
  }

  void set(bool& flag) {
    const std::lock_guard lock(mutex);
    flag = true;
    changed.notify_all();
  }

  /// Null for a sign of life.
  Json next_word() {
    std::unique_lock lock(mutex);
    changed.wait_for(lock, Seconds(std::min(1.0, timeout / 4)), [&] { return reason || closing; });
    if (reason) return {{"status", reason->status()}, {"message", reason->what()}};
    return closing ? Json::object() : Json();
  }

  void speak() {
    compute_on_this_thread_only();
    try {
      for (Json word; word.is_null();) {
        word = next_word();
        to_next.send(1, {word})();
      }
    } catch (...) {  // NOLINT(bugprone-empty-catch): the rank after the next one names it.
    }
    set(has_spoken);
  }

  /// Why the previous rank has stopped, unless it has finished.
  std::optional<Error> await_last_word() const {
    Stopwatch silence;
    try {
      Json word;
      for (; word.is_null(); silence = {}) word = from_previous.receive(0).note;
      if (word.empty()) return std::nullopt;
      return Error(word["status"], word["message"]);
    } catch (...) {
      if (silence.seconds() < timeout)
        return Failure("rank {} has ended without a word: it was killed, or crashed", previous);
      return Failure(
          "rank {} has not answered for {} s (--dist-timeout): the link to it is cut, "
          "or its machine is down",
          previous, timeout);
    }
  }

  void listen() {
    compute_on_this_thread_only();
    const std::optional<Error> heard = await_last_word();
    set(has_heard);
    if (!heard) return;
    const Error first = set_reason(*heard);
    std::unique_lock lock(mutex);
    if (!changed.wait_for(lock, kGrace, [&] { return closing; }) && abandon) abandon(first);
  }
};

Heartbeat::Heartbeat(const Rendezvous& rendezvous, const Launch& launch, Abandon abandon)
    : state_(std::make_shared<State>()) {
  state_->previous = (launch.rank + launch.size - 1) % launch.size;
  state_->timeout = launch.timeout;
  state_->abandon = std::move(abandon);
  const auto link = [&](int64_t sender, int64_t end) {
    return rendezvous.form({fmt::format("link{}", sender), end, 2, launch.timeout});
  };
  // If every rank began with the same side, each would wait for its neighbour.
  const bool sends_first = launch.rank % 2 == 0;
  if (sends_first) state_->to_next = link(launch.rank, 0);
  state_->from_previous = link(state_->previous, 1);
  if (!sends_first) state_->to_next = link(launch.rank, 0);
  std::thread([state = state_] { state->speak(); }).detach();
  std::thread([state = state_] { state->listen(); }).detach();
}

Heartbeat::~Heartbeat() {
  state_->set(state_->closing);
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, kGrace, [&] { return state_->has_spoken && state_->has_heard; });
}

Error Heartbeat::announce(const Error& reason) { return state_->set_reason(reason); }

std::optional<Error> Heartbeat::reason(double seconds) const {
  std::unique_lock lock(state_->mutex);
  state_->changed.wait_for(lock, Seconds(seconds), [&] { return state_->reason.has_value(); });
  return state_->reason;
}

}  // namespace toolkit
