#include "host/distributed/world.hpp"

#include <ATen/DeviceAccelerator.h>

#include "host/distributed/store.hpp"

namespace toolkit {
namespace {

/// A rank may keep the others waiting for as long as it likes, as while it fetches data. It is the
/// heartbeat that notices one that is gone.
constexpr double kExchangeSeconds = 7 * 24 * 3600;
/// How long a failed exchange waits to be told why.
constexpr double kReasonSeconds = 5;

bool uses_nccl(const Launch& launch, at::Device device) {
  if (launch.backend == "nccl" && !device.is_cuda())
    throw InputError("NCCL needs --device cuda; on the CPU, pass --dist-backend gloo");
  return device.is_cuda() && launch.backend != "gloo";
}

/// The first rank's failure among `reports`, which names that rank unless all had the same.
std::optional<Error> first_failure(const std::vector<Json>& reports) {
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    const Json& message = member(reports[rank], "message");
    if (message.is_null()) continue;
    const bool common = std::ranges::all_of(
        reports, [&](const Json& other) { return member(other, "message") == message; });
    return Error(reports[rank]["status"],
                 (common ? "" : fmt::format("rank {}: ", rank)) + to_display(message));
  }
  return std::nullopt;
}

}  // namespace

World::~World() {
  // A group's destructor would wait for the exchanges that a failure has cut short.
  if (has_failed()) std::ignore = groups_.release();
}

void World::join(const Launch& launch, at::Device device, const std::atomic<bool>& stop,
                 Heartbeat::Abandon abandon) {
  if (launch.size == 1) return reporter_.log(Level::kDetail, "Not using distributed mode");
  const bool with_nccl = uses_nccl(launch, device);
  if (with_nccl) at::accelerator::setDeviceIndex(device.index());
  reporter_.info("| distributed init (rank {}): {}", launch.rank, launch.url());
  if (const std::string host = store_host(launch); host != launch.host && launch.rank == 0)
    reporter_.info("{} is loopback on this machine, so the ranks meet at its address {}",
                   launch.host, host);
  const Rendezvous& rendezvous = groups_->rendezvous.emplace(launch, stop);
  heartbeat_ = std::make_unique<Heartbeat>(rendezvous, launch, std::move(abandon));

  const Group::Explain explain = [this] {
    if (const auto reason = heartbeat_->reason(kReasonSeconds))
      throw_error(reason->status(), reason->what());
  };
  const auto form = [&](const char* name, int64_t number, int64_t rank, int64_t size) {
    return rendezvous.form(
        {name + std::to_string(number), rank, size, kExchangeSeconds, with_nccl, explain});
  };
  const int64_t replica = launch.rank / launch.partitions;
  const int64_t partition = launch.rank % launch.partitions;
  groups_->all = form("all", 0, launch.rank, launch.size);
  groups_->replicas = form("replicas", partition, replica, launch.replicas());
  groups_->norms = form("norms", partition, replica, launch.replicas());
  groups_->chain = form("chain", replica, partition, launch.partitions);
  groups_->chain_back = form("back", replica, partition, launch.partitions);
}

void World::together(const std::function<void()>& work) {
  if (!heartbeat_) return work();
  Json own = Json::object();
  try {
    work();
  } catch (...) {
    if (has_failed()) throw;
    const Error error = current_error();
    own = {{"status", error.status()}, {"message", error.what()}};
  }
  {
    const std::lock_guard lock(warnings_mutex_);
    own["warnings"] = std::exchange(unsent_warnings_, {});
  }
  const std::vector<Json> reports = all().gather_all(own);
  for (const Json& report : reports) {
    for (const std::string warning : leads() ? report.at("warnings") : Json::array()) {
      const std::lock_guard lock(warnings_mutex_);
      if (given_warnings_.insert(warning).second) reporter_.log(Level::kWarning, warning);
    }
  }
  if (const std::optional<Error> failure = first_failure(reports)) {
    failed_together_ = true;
    throw_error(failure->status(), failure->what());
  }
}

void World::leader_first(const std::function<void()>& work) {
  for (const bool turn : {true, false}) {
    together([&] {
      if (leads() == turn) work();
    });
  }
}

void World::vital(const std::function<void()>& work) {
  if (!heartbeat_) return work();
  try {
    work();
  } catch (...) {
    if (failed_together_) throw;
    const Error own = current_error();
    const Error first = heartbeat_->announce(
        {own.status(),
         leads() ? own.what() : fmt::format("rank {}: {}", all().rank(), own.what())});
    throw_error(first.status(), first.what());
  }
}

void World::log(Level level, const std::string& message) {
  if (level == Level::kWarning && heartbeat_) {
    const std::lock_guard lock(warnings_mutex_);
    if (given_warnings_.insert(message).second && !leads()) unsent_warnings_.push_back(message);
  }
  if (leads()) reporter_.log(level, message);
}

void World::progress(const Progress& progress) {
  if (leads()) reporter_.progress(progress);
}

}  // namespace toolkit
