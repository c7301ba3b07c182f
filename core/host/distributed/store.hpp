#pragma once

#include <memory>
#include <string>

namespace toolkit {

struct Launch;

/// Where this machine's ranks find the store, and where it listens if it is here.
std::string store_host(const Launch& launch);

/// The c10d store at which ranks meet, which serves for as long as this lives.
class StoreServer {
 public:
  /// Port 0 is any free one.
  StoreServer(const std::string& host, int64_t port);
  int64_t port() const { return port_; }

 private:
  std::shared_ptr<void> store_;
  int64_t port_;
};

}  // namespace toolkit
