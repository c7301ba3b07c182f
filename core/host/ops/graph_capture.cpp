#include "host/ops/graph_capture.hpp"

#include <ATen/DeviceAccelerator.h>
#include <c10/core/StreamGuard.h>

#ifdef TOOLKIT_CUDA_HEADERS
#include <ATen/core/CachingHostAllocator.h>
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#endif
// LibTorch's interface for other accelerators, since 2.12.
#if __has_include(<ATen/accelerator/Graph.h>)
#include <ATen/accelerator/Graph.h>
#define TOOLKIT_ACCELERATOR_GRAPHS
#endif

#include "host/base/error.hpp"
#include "host/ops/device.hpp"

namespace toolkit {
namespace {

/// `mode` lets other threads go on using the device, as the loader's do to pin memory.
template <class Graph, class Mode>
Replay capture_as(Mode mode, c10::MempoolId_t& pool, const std::function<void()>& work) {
  const auto graph = std::make_shared<Graph>();
  graph->capture_begin(pool, mode);
  std::exception_ptr fault;
  for (const auto& part : {work, std::function([&] { graph->capture_end(); })}) {
    try {
      part();
    } catch (...) {
      if (!fault) fault = std::current_exception();
    }
  }
  if (fault) std::rethrow_exception(fault);
  pool = graph->pool();
  return [graph] { graph->replay(); };
}

#ifdef TOOLKIT_CUDA_HEADERS
Replay capture_cuda(at::DeviceIndex device, c10::MempoolId_t& pool,
                    const std::function<void()>& work) try {
  if (pool == c10::MempoolId_t{}) pool = at::cuda::graph_pool_handle();
  return capture_as<at::cuda::CUDAGraph>(cudaStreamCaptureModeThreadLocal, pool, work);
} catch (...) {
  // Older LibTorch does not tell its allocators the end of a capture that CUDA has declared void.
  try {
    c10::cuda::CUDACachingAllocator::endAllocateToPool(device, pool);
    c10::cuda::CUDACachingAllocator::releasePool(device, pool);
    at::getHostAllocator(at::kCUDA)->end_allocate_to_pool(pool);
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): it has told them.
  }
  throw;
}
#endif

}  // namespace

bool GraphCapture::serves([[maybe_unused]] at::Device device) {
#ifdef TOOLKIT_CUDA_HEADERS
  if (device.is_cuda()) return true;
#endif
#ifdef TOOLKIT_ACCELERATOR_GRAPHS
  return at::has_graph_impl(device.type());
#else
  return false;
#endif
}

GraphCapture::GraphCapture(at::Device device)
    : stream_(c10::impl::VirtualGuardImpl(device.type()).getNewStream(device)) {}

Replay GraphCapture::operator()([[maybe_unused]] const std::function<void()>& work) {
  synchronize(stream_.device());
  // The pool cannot take memory that the allocator has kept from eager steps.
  at::accelerator::emptyCache();
  const c10::StreamGuard capturing(stream_);
#ifdef TOOLKIT_CUDA_HEADERS
  if (stream_.device().is_cuda()) return capture_cuda(stream_.device_index(), pool_, work);
#endif
#ifdef TOOLKIT_ACCELERATOR_GRAPHS
  return capture_as<at::accelerator::Graph>(at::GraphCaptureMode::ThreadLocal, pool_, work);
#else
  throw Failure("this build has no graphs for {}", stream_.device().str());
#endif
}

}  // namespace toolkit
