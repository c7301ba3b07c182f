// Where the values that the host's own kernels write lie in a replay: all in one arena, in which
// those that are never needed at the same time share their places.
#pragma once

#include <memory>
#include <mutex>

#include "host/graph/action.hpp"

namespace toolkit {

/// Keeps an arena from one pass to the next, for all the plans of a model. Thread-safe.
class Arenas {
 public:
  /// At least that many bytes, which nobody else has while a reference to them is held.
  at::Tensor take(int64_t bytes);

 private:
  std::mutex mutex_;
  at::Tensor kept_;
};

class MemoryPlan {
 public:
  MemoryPlan() = default;
  MemoryPlan(const Recording& recording, const std::vector<Action>& actions);

  int64_t arena_bytes() const { return arena_bytes_; }

  /// One pass's use of an arena.
  class Pass {
   public:
    Pass(const MemoryPlan& plan, Arenas* arenas);
    /// Allocates the values that this action is the first to fill.
    void allocate_for(size_t action, Values& values);

   private:
    const MemoryPlan& plan_;
    at::Tensor arena_;
    std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> given_;  ///< For each block so far.
  };

 private:
  struct Block {
    Allocation allocation;
    std::vector<int64_t> sizes;
    int64_t bytes;
    size_t first, last;      ///< The actions between which it is needed.
    bool is_output = false;  ///< It outlives the pass, and so has memory of its own.
    int64_t offset = 0;
    std::vector<size_t> follows{};  ///< The earlier blocks that had some of its place.
  };

  void find_blocks(const Recording& recording, const std::vector<Action>& actions);
  void place_blocks();

  std::vector<Block> blocks_;  ///< In the order of their first actions.
  int64_t arena_bytes_ = 0;
};

}  // namespace toolkit
