#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/distributed/launchers.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// A process's place among those of a run. Replica r is the ranks from r * partitions on.
struct Launch {
  /// From the recipe's `launch` and `parallel` keys, and from the variables of a launcher.
  /// `devices` is how many this machine has.
  static Launch from(const Recipe& recipe, int64_t devices,
                     const VariableSource& variables = environment);

  int64_t rank = 0;
  int64_t size = 1;
  int64_t local_rank = 0;  ///< Among the ranks on this machine.
  int64_t local_size = 1;
  int64_t partitions = 1;
  int64_t device = 0;  ///< How far past the recipe's first device this rank's is.
  /// A scheduler may hide the other ranks' devices, so the count begins again after the last.
  bool devices_wrap = false;
  /// This process is no rank, but must start `local_size` of them, numbered from `rank`.
  bool spawns = false;
  std::string launcher{};  ///< The program that started the ranks; "" for the user or ourselves.

  std::string host = "127.0.0.1";  ///< Where the ranks meet.
  int64_t port = 0;                ///< 0 is any free one.
  bool serves = false;             ///< This process listens there.
  std::string attempt{};           ///< Tells a launcher's restarts apart.
  double timeout = 0;              ///< Seconds.
  std::string backend = "auto";

  int64_t replicas() const { return size / partitions; }
  std::string url() const;

  /// The name and the value by which a spawned process learns that it is local rank `local`.
  std::pair<const std::string, std::string> variable_for(int64_t local) const;
};

/// The recipe with this rank's share of what was given for a machine, and the machine's replicas.
Recipe share_of_rank(const Recipe& recipe, const Launch& launch, const Registry& registry);

}  // namespace toolkit
