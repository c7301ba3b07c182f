// Where a network runs. All but NCCL and graphs goes through LibTorch's interface for any
// accelerator.
#pragma once

#include <optional>

#include <c10/core/Stream.h>

#include "host/base/files.hpp"
#include "host/recipe/recipe.hpp"
#include "host/record/record.hpp"

namespace toolkit {

/// The recipe's device, or for several ranks on a machine that of `local_rank`. Throws, saying what
/// this build supports, if there is no such device. With `wraps`, as under a scheduler that hides
/// the other ranks' devices, ranks beyond the last device begin again at the first.
at::Device device_of(const Recipe& recipe, int64_t local_rank = 0, bool wraps = false);

/// How many of the recipe's kind there are. The CPU is one.
int64_t device_count(const Recipe& recipe);

/// If the device is `auto` and this build cannot use the machine's GPU, a sentence on how it could;
/// otherwise "". NVIDIA's driver lists the GPUs in `cards`.
std::string note_on_idle_gpu(const Recipe& recipe,
                             const fs::path& cards = "/proc/driver/nvidia/gpus");

/// Whether it is a GPU that has instructions for bfloat16.
bool is_quick_in_bfloat16(at::Device device);

/// How many threads are to load data.
int64_t worker_count(const Recipe& recipe);

/// Applies the recipe's device, threads and kernels to the process, and returns it with the thread
/// count that was chosen. Throws for a device that this build lacks.
Recipe claim_compute(const Recipe& recipe, const Registry& registry);

Record to_device(Record record, at::Device device);

/// Copies batches to a device from pinned memory, on a stream of their own, so that the copy runs
/// beside the previous step's work. For the CPU it does nothing.
class BatchCopier {
 public:
  explicit BatchCopier(at::Device device);
  Record copy(Record record) const;

 private:
  at::Device device_;
  std::optional<c10::Stream> stream_;
};

/// Returns once the device has done all that was asked of it.
void synchronize(at::Device device);

/// The memory that there is: for the CPU, as far as this process may have it.
int64_t total_bytes(at::Device device);
/// What a GPU has left, once this process has given back what it kept for reuse.
int64_t free_bytes(at::Device device);
/// Whether that is `bytes` more than so many times the peak so far.
bool has_room_for(double passes, at::Device device, int64_t bytes = 0);
/// A GPU's peak is counted anew from now on.
void forget_peak(at::Device device);
/// What this process has allocated there now.
int64_t allocated_bytes(at::Device device);
/// The most that it has held there: for the CPU, in all.
int64_t peak_mebibytes(at::Device device);

}  // namespace toolkit
