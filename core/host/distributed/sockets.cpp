#include "host/distributed/sockets.hpp"

#include <array>
#include <memory>
#include <system_error>

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

/// Null if it cannot be resolved.
Addresses resolve_address(const char* host, int64_t port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host, std::to_string(port).c_str(), &hints, &found) != 0) found = nullptr;
  return {found, freeaddrinfo};
}

std::pair<std::string, int64_t> own_end(int descriptor) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = sizeof(storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getsockname(descriptor, address, &length) != 0 ||
      getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    throw Failure("cannot tell a socket's address");
  }
  return {host.data(), std::stoll(port.data())};
}

}  // namespace

Listener listen_at(const std::string& host, int64_t port) {
  Addresses address =
      resolve_address(host == "localhost" ? "127.0.0.1" : host.c_str(), port, AI_NUMERICHOST);
  if (!address) address = resolve_address(nullptr, port, AI_PASSIVE);
  if (!address) throw Failure("this machine has no address to listen on");
  const int descriptor = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int yes = 1;
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  if (bind(descriptor, address->ai_addr, address->ai_addrlen) != 0 ||
      listen(descriptor, SOMAXCONN) != 0) {
    const std::string cause = std::generic_category().message(errno);
    close(descriptor);
    throw InputError(
        "cannot listen at {}:{}: {}; rank 0 needs an address of its own machine and a free port, "
        "as --dist-url tcp://HOST:PORT",
        host, port, cause);
  }
  return {descriptor, own_end(descriptor).second};
}

std::optional<std::string> own_address_towards(const std::string& host, int64_t port) {
  const Addresses addresses = resolve_address(host.c_str(), port, 0);
  if (!addresses) throw InputError("cannot resolve '{}'; check --dist-url or MASTER_ADDR", host);
  std::optional<std::string> own;
  for (const addrinfo* next = addresses.get(); next != nullptr && !own; next = next->ai_next) {
    const int descriptor = socket(next->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const timeval patience{.tv_sec = 1, .tv_usec = 0};
    setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    if (connect(descriptor, next->ai_addr, next->ai_addrlen) == 0) own = own_end(descriptor).first;
    close(descriptor);
  }
  return own;
}

}  // namespace toolkit
