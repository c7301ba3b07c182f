#include "host/kernels/work.hpp"

#include <algorithm>

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

namespace toolkit::kernels {

Buffer::Buffer(int64_t size)
    : data_(c10::GetCPUAllocator()->allocate(size * sizeof(float))), size_(size) {}

Buffer Buffer::zeros(int64_t size) {
  Buffer buffer(size);
  std::fill_n(buffer.data(), size, 0.0F);
  return buffer;
}

int64_t thread_count() { return at::get_num_threads(); }

std::optional<int64_t> Tasks::take() {
  for (size_t turn = 0; turn < shares_.size(); ++turn) {
    std::atomic<Share::Left>& share = shares_[(own_ + turn) % shares_.size()].left;
    for (Share::Left left = share.load(); left.begin < left.end;) {
      Share::Left rest = left;
      const int32_t task = turn == 0 ? rest.begin++ : --rest.end;
      if (share.compare_exchange_weak(left, rest)) return task;
    }
  }
  return std::nullopt;
}

void share_out(int64_t tasks, const std::function<void(Tasks&)>& worker) {
  TORCH_CHECK(tasks <= std::numeric_limits<int32_t>::max(), "an operation has too many tasks");
  const int64_t workers = std::clamp<int64_t>(tasks, 1, thread_count());
  std::vector<Tasks::Share> shares(workers);
  for (int64_t index = 0; index < workers; ++index) {
    const Range share = share_of(tasks, index, workers);
    shares[index].left = {static_cast<int32_t>(share.begin), static_cast<int32_t>(share.end)};
  }
  const auto work_as = [&](size_t index) {
    Tasks own(shares, index);
    worker(own);
  };
  if (workers == 1) return work_as(0);
  // at::parallel_for is inline, and would tie this library to one OpenMP runtime. An iterator over
  // one element for each worker reaches the same threads through LibTorch's own code.
  at::Tensor seats = at::empty({workers}, at::kByte);
  at::TensorIterator::nullary_op(seats).for_each(
      [&](char** seat, const int64_t* /*strides*/, int64_t /*inner*/, int64_t /*outer*/) {
        work_as(*seat - static_cast<char*>(seats.data_ptr()));
      },
      /*grain_size=*/1);
}

void for_each_task(int64_t tasks, const std::function<void(int64_t)>& body) {
  share_out(tasks, [&](Tasks& queue) {
    while (const auto task = queue.take()) body(*task);
  });
}

void for_each_range(int64_t rows, int64_t columns, const std::function<void(Range)>& body) {
  constexpr int64_t kLeastForAThread = 1 << 14;
  const int64_t shares =
      std::clamp<int64_t>(rows * columns / kLeastForAThread, 1, std::min(rows, thread_count()));
  for_each_task(shares, [&](int64_t share) { body(share_of(rows, share, shares)); });
}

}  // namespace toolkit::kernels
