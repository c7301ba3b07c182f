#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "host/base/error.hpp"
#include "host/distributed/rendezvous.hpp"

namespace toolkit {

/// Tells every rank why a run has failed, even one that is computing or waiting for a live peer.
/// The ranks form a ring, in which each sends the next a sign of life every second. Whoever misses
/// it names the rank before, and that reason, like any rank's own error, goes round the ring.
class Heartbeat {
 public:
  /// Called on a thread of its own if the heartbeat still exists some seconds after another rank
  /// has failed. It must end the process, whose main thread cannot be reached.
  using Abandon = std::function<void(const Error&)>;

  Heartbeat(const Rendezvous& rendezvous, const Launch& launch, Abandon abandon);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  /// Gives a reason the time to get out. Without one, tells the next rank that all is well.
  ~Heartbeat();

  /// Returns the first reason that this rank knows of, which may be an earlier one.
  Error announce(const Error& reason);
  /// Waits up to `seconds` for there to be one.
  std::optional<Error> reason(double seconds = 0) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace toolkit
