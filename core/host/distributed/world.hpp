#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "host/base/reporter.hpp"
#include "host/distributed/heartbeat.hpp"

namespace toolkit {

/// The ranks of a run, as one of them sees them. As a reporter it lets only rank 0 speak, which
/// repeats what the others alone had to warn of.
class World : public Reporter {
 public:
  /// A single process, until it joins others.
  explicit World(Reporter& reporter) : reporter_(reporter) {}
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() override;

  /// Returns once all the ranks of the launch have joined. `device` is this rank's.
  void join(const Launch& launch, at::Device device, const std::atomic<bool>& stop,
            Heartbeat::Abandon abandon);

  bool leads() const { return all().rank() == 0; }

  const Group& all() const { return groups_->all; }
  /// The ranks that hold the same partition, one for each replica.
  const Group& replicas() const { return groups_->replicas; }
  /// The same ranks again, so that batch norm need not queue behind the gradients.
  const Group& norms() const { return groups_->norms; }
  /// The partitions of this replica, in order.
  const Group& chain() const { return groups_->chain; }
  /// The same ranks again, for gradients: NCCL cannot send both ways at once in one group.
  const Group& chain_back() const { return groups_->chain_back; }

  /// Every rank runs `work`, in which any exchange is `vital`. If it throws on any, this throws
  /// that on all, and the ranks are still in step.
  void together(const std::function<void()>& work);
  /// The same, but rank 0 finishes before the others begin.
  void leader_first(const std::function<void()>& work);
  /// Whether the exception being handled leaves the ranks able to make more exchanges.
  bool is_in_step() const { return !heartbeat_ || (failed_together_ && !has_failed()); }

  /// If `work` throws, ends the run on all ranks with that, or with an earlier cause, and throws
  /// it.
  void vital(const std::function<void()>& work);
  bool has_failed() const { return heartbeat_ && heartbeat_->reason(); }

  void log(Level level, const std::string& message) override;
  void progress(const Progress& progress) override;

 private:
  struct Groups {
    Group all, replicas, norms, chain, chain_back;
    std::optional<Rendezvous> rendezvous;
  };

  Reporter& reporter_;
  std::unique_ptr<Groups> groups_ = std::make_unique<Groups>();
  std::unique_ptr<Heartbeat> heartbeat_;
  bool failed_together_ = false;

  std::mutex warnings_mutex_;
  Strings unsent_warnings_;
  std::set<std::string> given_warnings_;
};

}  // namespace toolkit
