#pragma once

#include "host/graph/action.hpp"
#include "host/graph/memory_plan.hpp"

namespace toolkit {

class CpuKernels;

/// A recording made ready to run. Each value is dropped after its last use.
class Plan {
 public:
  /// With LibTorch's operations, on any device.
  explicit Plan(Recording recording);
  /// With chains fused in the kernels for the CPU, which must outlive it.
  Plan(Recording recording, CpuKernels& kernels);

  /// Kernels for the CPU are also chosen for the number of threads that the caller has.
  bool fits(const Record& batch) const;
  const std::vector<Port>& inputs() const { return recording_.inputs; }
  size_t action_count() const { return actions_.size(); }
  int64_t arena_bytes() const { return memory_.arena_bytes(); }
  /// Thread-safe.
  Record run(const Record& batch) const;

 private:
  void schedule_drops();

  Recording recording_;
  std::vector<Action> actions_;
  std::vector<std::vector<int>> drops_;  ///< After each action.
  MemoryPlan memory_;
  Arenas* arenas_ = nullptr;
  std::optional<int64_t> threads_;
};

}  // namespace toolkit
