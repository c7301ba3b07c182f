#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "host/distributed/group.hpp"
#include "host/distributed/launch.hpp"

namespace toolkit {

struct GroupOptions {
  std::string name;  ///< The same on all its ranks, and on no other group.
  int64_t rank;      ///< This process's, within the group.
  int64_t size;
  double timeout;  ///< Seconds that an exchange may take.
  bool with_nccl = false;
  Group::Explain explain{};
};

/// One rank's connection to the store.
class Rendezvous {
 public:
  /// Returns once all the ranks are there. Throws, naming those that are not, after the launch's
  /// timeout, and Cancelled once `stop` is set.
  Rendezvous(const Launch& launch, const std::atomic<bool>& stop);

  /// Returns once all the ranks of the group have asked for it.
  Group form(const GroupOptions& options) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace toolkit
