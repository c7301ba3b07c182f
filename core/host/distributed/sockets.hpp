// The two things about addresses that c10d does not let its caller choose.
#pragma once

#include <optional>
#include <string>

namespace toolkit {

struct Listener {
  int descriptor;  ///< Owned by the caller.
  int64_t port;
};

/// Listens on that address alone if `host` is numeric or localhost, and for another name on all of
/// this machine's, since it may resolve differently here. Port 0 is any free one.
Listener listen_at(const std::string& host, int64_t port);

/// The address by which this machine reaches a server; nothing if none answers within a second.
std::optional<std::string> own_address_towards(const std::string& host, int64_t port);

}  // namespace toolkit
