#include "host/base/error.hpp"
#include "host/distributed/backends.hpp"

#ifdef USE_C10D_NCCL
#include <ATen/DeviceAccelerator.h>
// Both classes give each pair of ranks a channel of its own, which a pipeline's sends rely on.
#if __has_include(<torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCLLazy.hpp>)
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCLLazy.hpp>
using NcclGroup = c10d::nccl2::ProcessGroupNCCLLazy;
using NcclOptions = c10d::nccl2::ProcessGroupNCCL::Options;
#else
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclGroup = c10d::ProcessGroupNCCL;
using NcclOptions = NcclGroup::Options;
#endif
#endif

namespace toolkit {

c10::intrusive_ptr<c10d::Backend> make_nccl(
    [[maybe_unused]] const c10::intrusive_ptr<c10d::Store>& store, [[maybe_unused]] int rank,
    [[maybe_unused]] int size, [[maybe_unused]] std::chrono::milliseconds timeout) {
#ifdef USE_C10D_NCCL
  const auto options = NcclOptions::create();
  options->timeout = timeout;
  const c10::intrusive_ptr<c10d::Backend> group =
      c10::make_intrusive<NcclGroup>(store, rank, size, options);
  group->setBoundDeviceId(at::Device(at::kCUDA, at::accelerator::getDeviceIndex()));
  return group;
#else
  throw InputError("this build has no NCCL; pass --dist-backend gloo");
#endif
}

}  // namespace toolkit
