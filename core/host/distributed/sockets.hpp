// The things about addresses that c10d does not let its caller choose.
#pragma once

#include <optional>
#include <string>

namespace toolkit {

struct Listener {
  int descriptor;       ///< Owned by the caller.
  std::string address;  ///< Numeric.
  int64_t port;
};

/// Listens on one address of `host` that this machine has, and on no other. Port 0 is any free one.
Listener listen_at(const std::string& host, int64_t port);

/// `host`, unless it is this machine's name and leads only to loopback here, as Debian's 127.0.1.1
/// does. Then it is the address that other machines are to know it by: that of the interface with
/// the default route, or else of the first.
std::string as_others_reach(const std::string& host);

/// Numeric addresses.
struct Route {
  std::string own;
  std::string server;
};

/// How this machine reaches a server; nothing if none answers within a second.
std::optional<Route> route_to(const std::string& host, int64_t port);

}  // namespace toolkit
