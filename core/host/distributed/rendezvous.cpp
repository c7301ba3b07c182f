#include "host/distributed/rendezvous.hpp"

#include <thread>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "host/base/error.hpp"
#include "host/base/stopwatch.hpp"
#include "host/distributed/backends.hpp"
#include "host/distributed/sockets.hpp"
#include "host/distributed/store.hpp"

namespace toolkit {
namespace {

std::chrono::milliseconds to_milliseconds(double seconds) {
  return std::chrono::milliseconds(std::llround(seconds * 1000));
}

/// c10d prints warnings of its own, such as that loopback has no name, and each error twice.
void quieten_c10d() {
  if (environment("TORCH_CPP_LOG_LEVEL").empty()) FLAGS_caffe2_log_level = c10::GLOG_FATAL;
}

/// Whether `is_ready` came true in time.
template <class Condition>
bool await(const Launch& launch, const std::atomic<bool>& stop, const Condition& is_ready) {
  for (const Stopwatch watch; !is_ready();) {
    if (stop) throw Cancelled("interrupted");
    if (watch.seconds() > launch.timeout) return false;
    std::this_thread::sleep_for(to_milliseconds(std::min(0.01 + watch.seconds() / 20, 1.0)));
  }
  return true;
}

void await_all_ranks(const Launch& launch, const std::atomic<bool>& stop, c10d::Store& store) {
  const std::string size = std::to_string(launch.size);
  if (const std::string first = store.compareSet("size", "", size); first != size) {
    throw InputError("rank {} expects {} processes, but another at {} expects {}", launch.rank,
                     size, launch.url(), first);
  }
  const std::string partitions = std::to_string(launch.partitions);
  if (const std::string first = store.compareSet("partitions", "", partitions);
      first != partitions) {
    throw InputError("rank {} has --pipeline {}, but another at {} has --pipeline {}", launch.rank,
                     partitions, launch.url(), first);
  }
  const auto key = [](int64_t rank) { return fmt::format("rank/{}", rank); };
  if (store.add(key(launch.rank), 1) > 1) {
    throw InputError(
        "two processes came to {} as rank {}; give each its own --rank, and each run "
        "its own port",
        launch.url(), launch.rank);
  }
  store.add("arrived", 1);
  if (await(launch, stop, [&] { return store.add("arrived", 0) >= launch.size; })) return;
  Strings absent;
  for (int64_t rank = 0; rank < launch.size; ++rank) {
    if (!store.check({key(rank)})) absent.push_back(std::to_string(rank));
  }
  throw Failure("rank {} of {} did not come to {} within {} s{}", join_some(absent, 8), size,
                launch.url(), launch.timeout,
                launch.launcher.empty() ? "" : "; to run alone, pass --launcher none");
}

}  // namespace

std::string store_host(const Launch& launch) {
  return launch.local_size < launch.size ? as_others_reach(launch.host) : launch.host;
}

StoreServer::StoreServer(const std::string& host, int64_t port) {
  quieten_c10d();
  // Left to itself, a TCPStore listens on every interface.
  const Listener listener = listen_at(host, port);
  port_ = listener.port;
  store_ = std::make_shared<c10d::TCPStore>(
      listener.address, c10d::TCPStoreOptions{.port = static_cast<uint16_t>(port_),
                                              .isServer = true,
                                              .waitWorkers = false,
                                              .masterListenFd = listener.descriptor});
}

struct Rendezvous::State {
  std::optional<StoreServer> place;
  c10::intrusive_ptr<c10d::Store> store;
  std::shared_ptr<gloo::transport::Device> network;
};

Rendezvous::Rendezvous(const Launch& launch, const std::atomic<bool>& stop)
    : state_(std::make_shared<State>()) {
  quieten_c10d();
  const std::string host = store_host(launch);
  if (launch.serves) state_->place.emplace(host, launch.port);
  std::optional<Route> route;
  await(launch, stop, [&] { return (route = route_to(host, launch.port)); });
  if (!route) {
    throw Failure("rank 0 did not answer at {} within {} s", launch.url(), launch.timeout);
  }
  state_->store = c10::make_intrusive<c10d::PrefixStore>(
      "toolkit" + launch.attempt,
      c10::make_intrusive<c10d::TCPStore>(
          route->server, c10d::TCPStoreOptions{.port = static_cast<uint16_t>(launch.port),
                                               .timeout = to_milliseconds(launch.timeout)}));
  await_all_ranks(launch, stop, *state_->store);

  // Ranks listen where the store sees them, which for a local run is on loopback.
  const std::string interface = environment("GLOO_SOCKET_IFNAME");
  const bool spawned_locally = launch.launcher.empty() && launch.local_size == launch.size;
  state_->network = interface.empty() || spawned_locally
                        ? c10d::ProcessGroupGloo::createDeviceForHostname(route->own)
                        : c10d::ProcessGroupGloo::createDeviceForInterface(interface);
}

Group Rendezvous::form(const GroupOptions& options) const {
  if (options.size == 1) return {};
  const auto rank = static_cast<int>(options.rank);
  const auto size = static_cast<int>(options.size);
  const auto timeout = to_milliseconds(options.timeout);
  const auto keys = [&](const char* backend) {
    return c10::make_intrusive<c10d::PrefixStore>(options.name + backend, state_->store);
  };
  const auto gloo = c10d::ProcessGroupGloo::Options::create(timeout);
  gloo->devices = {state_->network};
  const auto backends = std::make_shared<Backends>();
  backends->host = c10::make_intrusive<c10d::ProcessGroupGloo>(keys("/gloo"), rank, size, gloo);
  if (options.with_nccl) backends->device = make_nccl(keys("/nccl"), rank, size, timeout);
  return {backends, options.explain};
}

}  // namespace toolkit
