#include "host/distributed/sockets.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>
#include <memory>
#include <system_error>
#include <vector>

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses resolve_address(const std::string& host, int64_t port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0)
    throw InputError("cannot resolve '{}'; check --dist-url or MASTER_ADDR", host);
  return {found, freeaddrinfo};
}

std::pair<std::string, int64_t> numeric_form(const sockaddr* address, socklen_t length) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Failure("cannot tell a socket's address");
  }
  return {host.data(), std::stoll(port.data())};
}

std::string numeric_host(const addrinfo* address) {
  return numeric_form(address->ai_addr, address->ai_addrlen).first;
}

std::pair<std::string, int64_t> own_end(int descriptor) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof(storage);
  if (getsockname(descriptor, address, &length) != 0)
    throw Failure("cannot tell a socket's address");
  return numeric_form(address, length);
}

bool is_loopback(const addrinfo* address) {
  const std::string host = numeric_host(address);
  return host.starts_with("127.") || host == "::1";
}

/// First those that another machine is the most likely to reach.
std::vector<const addrinfo*> by_reach(const Addresses& addresses) {
  std::vector<const addrinfo*> list;
  for (const addrinfo* next = addresses.get(); next != nullptr; next = next->ai_next)
    list.push_back(next);
  std::ranges::stable_sort(list, {}, [](const addrinfo* address) {
    return std::pair(is_loopback(address), address->ai_family != AF_INET);
  });
  return list;
}

std::string first_label(const std::string& name) {
  return lowercase(name.substr(0, name.find('.')));
}

/// "" if there is none. The kernel lists the preferred route first.
std::string default_interface() {
  std::ifstream routes("/proc/net/route");
  for (std::string line; std::getline(routes, line);) {
    const Strings fields = split(line, '\t');
    if (fields.size() > 7 && fields[1] == "00000000" && fields[7] == "00000000") return fields[0];
  }
  return "";
}

/// "" if the machine has only loopback.
std::string outward_address() {
  ifaddrs* found = nullptr;
  if (getifaddrs(&found) != 0) return "";
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> interfaces(found, freeifaddrs);
  const std::string preferred = default_interface();
  std::string first;
  for (const ifaddrs* next = found; next != nullptr; next = next->ifa_next) {
    if (next->ifa_addr == nullptr || next->ifa_addr->sa_family != AF_INET ||
        (next->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING) {
      continue;
    }
    std::string address = numeric_form(next->ifa_addr, sizeof(sockaddr_in)).first;
    if (next->ifa_name == preferred) return address;
    if (first.empty()) first = address;
  }
  return first;
}

}  // namespace

Listener listen_at(const std::string& host, int64_t port) {
  const Addresses addresses = resolve_address(host, port);
  int cause = 0;
  for (const addrinfo* address : by_reach(addresses)) {
    const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) {
      cause = errno;
      continue;
    }
    const int yes = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    if (bind(descriptor, address->ai_addr, address->ai_addrlen) == 0 &&
        listen(descriptor, SOMAXCONN) == 0) {
      return {descriptor, numeric_host(address), own_end(descriptor).second};
    }
    cause = errno;
    close(descriptor);
    // At the name's next address, the ranks would still come to whoever has the port at this one.
    if (cause != EADDRNOTAVAIL) break;
  }
  throw InputError(
      "cannot listen at {}:{}: {}; rank 0 needs an address of its own machine and a free port, "
      "as --dist-url tcp://HOST:PORT",
      host, port, std::generic_category().message(cause));
}

std::string as_others_reach(const std::string& host) {
  const Addresses addresses = resolve_address(host, 0);
  const addrinfo* best = by_reach(addresses).front();
  if (!is_loopback(best) || numeric_host(best) == host || first_label(host) == "localhost")
    return host;
  std::array<char, HOST_NAME_MAX + 1> own_name{};
  gethostname(own_name.data(), own_name.size() - 1);
  if (numeric_host(best) != "127.0.1.1" && first_label(host) != first_label(own_name.data()))
    return host;
  const std::string outward = outward_address();
  return outward.empty() ? host : outward;
}

std::optional<Route> route_to(const std::string& host, int64_t port) {
  const Addresses addresses = resolve_address(host, port);
  for (const addrinfo* address : by_reach(addresses)) {
    const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const timeval patience{.tv_sec = 1, .tv_usec = 0};
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    std::optional<Route> route;
    if (connect(descriptor, address->ai_addr, address->ai_addrlen) == 0)
      route = {own_end(descriptor).first, numeric_host(address)};
    close(descriptor);
    if (route) return route;
  }
  return std::nullopt;
}

}  // namespace toolkit
