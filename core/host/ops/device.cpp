#include "host/ops/device.hpp"

#include <fstream>

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>
#include <malloc.h>
#include <unistd.h>

#include "host/base/error.hpp"
#include "host/base/threads.hpp"
#include "host/kernels/layout.hpp"
#include "host/ops/cuda_card.hpp"
#include "host/ops/deferred.hpp"
#include "host/ops/tensor_heap.hpp"

namespace toolkit {
namespace {

/// "cuda" of "GPU:1".
std::string kind_name(const Recipe& recipe) {
  const std::string text = lowercase(recipe.text("device"));
  const std::string name = text.substr(0, text.find(':'));
  return name == "gpu" ? "cuda" : name;
}

int64_t first_index(const Recipe& recipe) {
  const std::string text = recipe.text("device");
  const auto given = recipe.get<int64_t>("device_index");
  const size_t colon = text.find(':');
  if (colon == std::string::npos) return given;
  const int64_t index = parse_int(text.substr(colon + 1)).value_or(-1);
  if (index < 0) throw InputError("--device must be like cpu, cuda or cuda:1, not '{}'", text);
  if (given != 0 && given != index)
    throw InputError("--device {} and device number {} disagree; give only one", text, given);
  return index;
}

/// Why this build cannot run on the recipe's first GPU, though it finds it; or "".
std::string fault_of_gpu(const Recipe& recipe) {
  if (at::getAccelerator() != at::kCUDA || at::accelerator::deviceCount() == 0) return "";
  const Json& listed = recipe.at("devices");
  const std::optional<CudaCard> card =
      cuda_card(listed.empty() ? first_index(recipe) : listed[0].get<int64_t>());
  static const std::string configuration = at::detail::getCUDAHooks().showConfig();
  return card ? lack_of_kernels(*card, configuration) : "";
}

bool wants_and_finds_gpu(const Recipe& recipe) {
  return kind_name(recipe) != "cpu" && at::accelerator::deviceCount() > 0 &&
         fault_of_gpu(recipe).empty();
}

at::DeviceType kind_of(const Recipe& recipe) {
  const std::string name = kind_name(recipe);
  if (name == "cpu" || (name == "auto" && !wants_and_finds_gpu(recipe))) return at::kCPU;
  const std::optional<at::DeviceType> built = at::getAccelerator();
  const std::string accelerator = built ? c10::DeviceTypeName(*built, /*lower_case=*/true) : "";
  if (!built || (name != accelerator && name != "auto")) {
    throw InputError("device '{}' is not available: this build supports {}", recipe.text("device"),
                     built ? "--device cpu and --device " + accelerator : "only --device cpu");
  }
  if (at::accelerator::deviceCount() == 0) {
    throw InputError(
        "device '{}' is not available: this build supports cpu and {}, but finds no GPU; check the "
        "driver and CUDA_VISIBLE_DEVICES, or pass --device cpu",
        recipe.text("device"), accelerator);
  }
  if (const std::string fault = fault_of_gpu(recipe); !fault.empty())
    throw InputError("device '{}' is not available: {}", recipe.text("device"), fault);
  return *built;
}

const auto& device_memory(const at::CachingDeviceAllocator::DeviceStats& statistics) {
  return statistics
      .allocated_bytes[static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE)];
}

}  // namespace

int64_t device_count(const Recipe& recipe) {
  return kind_of(recipe) == at::kCPU ? 1 : at::accelerator::deviceCount();
}

at::Device device_of(const Recipe& recipe, int64_t local_rank, bool wraps) {
  const at::DeviceType kind = kind_of(recipe);
  int64_t index = first_index(recipe);
  if (kind == at::kCPU) {
    if (index != 0) throw InputError("there is no device number {}: the CPU is device 0", index);
    return kind;
  }
  const int64_t count = device_count(recipe);
  if (const Json& listed = recipe.at("devices"); listed.empty()) {
    index += wraps ? local_rank % count : local_rank;
  } else if (local_rank < std::ssize(listed)) {
    index = listed[local_rank];
  } else {
    throw InputError(
        "--device-list has {} devices, which is fewer than the processes on this machine",
        listed.size());
  }
  if (index >= count) {
    throw InputError(
        "there is no {} device number {}: this machine has {}, and each process needs "
        "its own; use fewer, or pass --device cpu",
        c10::DeviceTypeName(kind, /*lower_case=*/true), index, count);
  }
  return {kind, static_cast<at::DeviceIndex>(index)};
}

std::string note_on_idle_gpu(const Recipe& recipe, const fs::path& cards) {
  if (kind_name(recipe) != "auto" || wants_and_finds_gpu(recipe)) return "";
  std::string cause = fault_of_gpu(recipe);
  if (cause.empty()) {
    if (std::error_code absent; fs::is_empty(cards, absent) || absent) return "";
    cause =
        at::getAccelerator() == at::kCUDA
            ? "CUDA does not find it; check CUDA_VISIBLE_DEVICES, and that the driver is new enough"
            : "this build has no CUDA; ./run build on this machine makes one that has";
  }
  return "Using the CPU, though this machine has an NVIDIA GPU: " + cause;
}

bool is_quick_in_bfloat16(at::Device device) {
  // From Ampere on.
  if (device.is_cuda()) return at::detail::getCUDAHooks().supportsBFloat16ConvolutionWithCuDNNv8();
  return !device.is_cpu();
}

int64_t worker_count(const Recipe& recipe) {
  constexpr int64_t kLeast = 2;
  constexpr int64_t kMost = 32;
  if (!recipe.at("workers").is_null()) return recipe.get<int64_t>("workers");
  if (!wants_and_finds_gpu(recipe)) return kLeast;
  const auto share = recipe.get<int64_t>("threads");
  // One core drives the GPU, and one joins the samples into batches.
  return std::clamp((share > 0 ? share : available_cores()) - 2, kLeast, kMost);
}

Recipe claim_compute(const Recipe& recipe, const Registry& registry) {
  if (!device_of(recipe).is_cpu()) {
    // Autotuning chooses kernels by timing them, so two runs may round differently.
    const bool repeatable = recipe.get<bool>("deterministic");
    at::globalContext().setBenchmarkCuDNN(!repeatable);
    at::globalContext().setDeterministicCuDNN(repeatable);
    // It would keep 10 bits of a float32's 23.
    at::globalContext().setAllowTF32CuDNN(false);
  }
  Json tree = recipe.tree();
  if (tree["threads"] == 0) tree["threads"] = available_cores();
  set_compute_threads(tree["threads"]);
  kernels::allow_own_kernels(recipe.text("kernels") == "fast");
  return {tree, registry};
}

Record to_device(Record record, at::Device device) {
  for (Field& field : record.fields) field.tensor = materialized(field.tensor).to(device);
  return record;
}

BatchCopier::BatchCopier(at::Device device) : device_(device) {
  if (device.is_cpu()) return;
  stream_ = c10::impl::VirtualGuardImpl(device.type()).getNewStream(device);
}

Record BatchCopier::copy(Record record) const {
  if (!stream_) return record;
  const c10::impl::VirtualGuardImpl streams(device_.type());
  const c10::Stream computing = streams.getStream(device_);
  {
    const c10::StreamGuard copying(*stream_);
    for (Field& field : record.fields) {
      if (!field.tensor.is_cpu()) continue;
      field.tensor = field.tensor.pin_memory().to(field.tensor.options().device(device_),
                                                  /*non_blocking=*/true);
      // Or else its memory could go to the next copy while the step still reads it.
      streams.recordDataPtrOnStream(field.tensor.storage().data_ptr(), computing);
    }
  }
  c10::Event copied(device_.type());
  copied.record(*stream_);
  copied.block(computing);
  return record;
}

void synchronize(at::Device device) {
  if (!device.is_cpu()) at::accelerator::synchronizeDevice(device.index());
}

int64_t total_bytes(at::Device device) {
  if (!device.is_cpu())
    return static_cast<int64_t>(at::accelerator::getMemoryInfo(device.index()).second);
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t allowed = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> allowed ? std::min(installed, allowed)
                                                               : installed;
}

int64_t free_bytes(at::Device device) {
  at::accelerator::emptyCache();
  return static_cast<int64_t>(at::accelerator::getMemoryInfo(device.index()).first);
}

bool has_room_for(double passes, at::Device device, int64_t bytes) {
  const double needed =
      static_cast<double>(bytes) + passes * static_cast<double>(peak_mebibytes(device) << 20);
  // The first answer spares emptying the allocator's cache.
  return static_cast<double>(at::accelerator::getMemoryInfo(device.index()).first) >= needed ||
         static_cast<double>(free_bytes(device)) >= needed;
}

void forget_peak(at::Device device) { at::accelerator::resetPeakStats(device.index()); }

int64_t allocated_bytes(at::Device device) {
  if (!device.is_cpu())
    return device_memory(at::accelerator::getDeviceStats(device.index())).current;
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd) + tensor_heap_bytes();
}

int64_t peak_mebibytes(at::Device device) {
  if (!device.is_cpu())
    return device_memory(at::accelerator::getDeviceStats(device.index())).peak >> 20;
  // getrusage would count the memory that the parent had when it started this process.
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (int64_t kibibytes = 0; word == "VmHWM:" && status >> kibibytes) return kibibytes / 1024;
  }
  return 0;
}

}  // namespace toolkit
