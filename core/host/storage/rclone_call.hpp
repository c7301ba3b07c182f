// One run of the program rclone: how an address is handed to it, and how its failure is told.
#pragma once

#include <functional>
#include <string>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/monitor.hpp"
#include "host/base/text.hpp"

namespace toolkit {

struct RcloneCall {
  Strings command;  ///< The verb, and then its flags.
  Strings operands;
  /// Is shown the log so far from time to time, and ends the call by returning true.
  std::function<bool(const std::string& log)> give_up{};
};

struct RcloneOutcome {
  int status = 0;
  std::string output;
  std::string log;  ///< Lines of JSON, which may hold credentials.

  bool found_nothing() const;
  /// Throws, naming the address and the cause, unless the call succeeded.
  void require_success(const Address& address, tk_status on_failure) const;
};

/// How the address is written among the operands.
std::string operand_for(const Address& address);

/// `address` is the one among the operands. A request to stop, through the monitor if there is one,
/// ends the call.
RcloneOutcome call_rclone(const RcloneCall& call, const Address& address, const Monitor* monitor);

/// Tells apart servers that the same public address could mean. It may hold credentials.
std::string server_of(const Address& address);

}  // namespace toolkit
