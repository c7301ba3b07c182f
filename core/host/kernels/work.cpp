#include "host/kernels/work.hpp"

#include <algorithm>

#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>

namespace toolkit::kernels {

Buffer::Buffer(int64_t size) : data_(c10::GetCPUAllocator()->allocate(size * sizeof(float))) {}

Buffer Buffer::zeros(int64_t size) {
  Buffer buffer(size);
  std::fill_n(buffer.data(), size, 0.0F);
  return buffer;
}

int64_t thread_count() { return at::get_num_threads(); }

void share_out(int64_t tasks, const std::function<void(Tasks&)>& worker) {
  Tasks queue(tasks);
  const int64_t workers = std::min(tasks, thread_count());
  if (workers <= 1) return worker(queue);
  // at::parallel_for is inline, and would tie this library to one OpenMP runtime. An iterator over
  // one element for each worker reaches the same threads through LibTorch's own code.
  at::Tensor seats = at::empty({workers}, at::kByte);
  at::TensorIterator::nullary_op(seats).for_each(
      [&](char** /*data*/, const int64_t* /*strides*/, int64_t /*inner*/, int64_t /*outer*/) {
        worker(queue);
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
