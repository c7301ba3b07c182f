#include "host/graph/memory_plan.hpp"

#include <map>
#include <set>

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>
#include <c10/util/strides.h>

#include "host/ops/tensor_heap.hpp"

namespace toolkit {
namespace {

/// A larger arena belongs to a long pass, and the work between passes may need its memory.
constexpr int64_t kMostKeptBytes = int64_t{256} << 20;

std::vector<int64_t> strides_for(at::IntArrayRef sizes, bool channels_last) {
  if (!channels_last) return at::IntArrayRef(c10::contiguous_strides(sizes)).vec();
  return sizes.size() == 4 ? c10::get_channels_last_strides_2d(sizes)
                           : c10::get_channels_last_strides_3d(sizes);
}

}  // namespace

at::Tensor Arenas::take(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  if (bytes > kMostKeptBytes || (kept_.defined() && kept_.use_count() > 1))
    return at::empty({bytes}, at::kByte);
  if (!kept_.defined() || kept_.numel() < bytes) {
    kept_.reset();
    kept_ = at::empty({bytes}, at::kByte);
  }
  return kept_;
}

MemoryPlan::MemoryPlan(const Recording& recording, const std::vector<Action>& actions) {
  find_blocks(recording, actions);
  place_blocks();
}

void MemoryPlan::find_blocks(const Recording& recording, const std::vector<Action>& actions) {
  std::vector<std::set<size_t>> blocks_of(recording.values.size());
  for (size_t index = 0; index < actions.size(); ++index) {
    const Action& action = actions[index];
    for (const Allocation& allocation : action.fills) {
      if (!blocks_of[allocation.value].empty()) continue;
      blocks_of[allocation.value] = {blocks_.size()};
      const std::vector<int64_t>& sizes = recording.values[allocation.value].sizes;
      const auto bytes =
          c10::multiply_integers(sizes) * static_cast<int64_t>(c10::elementSize(allocation.type));
      blocks_.push_back({allocation, sizes, padded_block_bytes(bytes), index, index});
    }
    for (const int value : action.writes) {
      for (const int base : action.bases) blocks_of[value].merge(std::set(blocks_of[base]));
    }
    for (const std::vector<int>* touched : {&action.reads, &action.writes}) {
      for (const int value : *touched) {
        for (const size_t block : blocks_of[value]) blocks_[block].last = index;
      }
    }
  }
  for (const Port& port : recording.outputs) {
    for (const size_t block : blocks_of[port.value]) blocks_[block].is_output = true;
  }
}

void MemoryPlan::place_blocks() {
  std::vector<Block*> by_size;
  for (Block& block : blocks_) {
    if (!block.is_output) by_size.push_back(&block);
  }
  std::ranges::stable_sort(by_size, std::greater(), &Block::bytes);
  // Each takes the lowest gap between those that are needed at the same time.
  std::multimap<int64_t, Block*> placed;
  for (Block* block : by_size) {
    for (const auto& [offset, other] : placed) {
      if (offset >= block->offset + block->bytes) break;
      if (other->first <= block->last && block->first <= other->last)
        block->offset = std::max(block->offset, offset + other->bytes);
    }
    for (const auto& [offset, other] : placed) {
      if (offset >= block->offset + block->bytes || offset + other->bytes <= block->offset)
        continue;
      std::max(block, other)->follows.push_back(std::min(block, other) - blocks_.data());
    }
    placed.emplace(block->offset, block);
    arena_bytes_ = std::max(arena_bytes_, block->offset + block->bytes);
  }
}

MemoryPlan::Pass::Pass(const MemoryPlan& plan, Arenas* arenas) : plan_(plan) {
  if (plan.arena_bytes_ > 0) arena_ = arenas->take(plan.arena_bytes_);
  given_.reserve(plan.blocks_.size());
}

void MemoryPlan::Pass::allocate_for(size_t action, Values& values) {
  while (given_.size() < plan_.blocks_.size() && plan_.blocks_[given_.size()].first == action) {
    const Block& block = plan_.blocks_[given_.size()];
    const auto [value, type, channels_last] = block.allocation;
    const std::vector<int64_t> strides = strides_for(block.sizes, channels_last);
    // An operation may have returned a view of an earlier block without its schema saying so.
    const bool is_free =
        std::ranges::all_of(block.follows, [&](size_t other) { return given_[other].expired(); });
    values[value] = block.is_output || !is_free
                        ? at::empty_strided(block.sizes, strides, type)
                        : at::from_blob(
                              arena_.data_ptr<uint8_t>() + block.offset, block.sizes, strides,
                              [arena = arena_](void* /*data*/) {}, type);
    given_.push_back(values[value].storage().getWeakStorageImpl());
  }
}

}  // namespace toolkit
