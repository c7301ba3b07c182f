// Starting the ranks of a run on this machine, and seeing that none outlives it.
#pragma once

#include "common/command.hpp"
#include "host/distributed/launch.hpp"

namespace toolkit::app {

/// The flags about processes, devices and precision.
Flags scaling_flags();

/// Runs this command again as each of the launch's ranks, and waits for them. Throws the first
/// failure among them, or names a rank that was killed.
void supervise(const Invocation& invocation, Launch launch);

/// If a supervisor started this process, makes it end when the supervisor does.
void follow_supervisor();
/// Whether there is a supervisor to report the error, which it then does once for all its ranks.
bool hand_to_supervisor(const Error& error);

}  // namespace toolkit::app
