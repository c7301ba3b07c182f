// Exact training on a GPU. Some of LibTorch's backward passes add with atomics, in an order that
// differs from run to run. Those of the operations that the ABI promises are made here of ordered
// ones.
#pragma once

#include <optional>

#include <ATen/core/Tensor.h>
#include <c10/util/Exception.h>

#include "host/base/monitor.hpp"

namespace toolkit {

/// For the whole process, and before it first uses the GPU.
void use_ordered_kernels();

/// Whether an operation on `input` must be one of those below.
bool needs_ordered_gradient(const at::Tensor& input);

/// As aten::upsample_bilinear2d.
at::Tensor ordered_bilinear(const at::Tensor& input, at::IntArrayRef size, bool align_corners,
                            std::optional<double> scale_y = {}, std::optional<double> scale_x = {});

/// As aten::grid_sampler in two dimensions, bilinear and with zeros outside.
at::Tensor ordered_grid_sample(const at::Tensor& input, const at::Tensor& grid, bool align_corners);

/// While it lives, each of LibTorch's warnings on this thread is logged once, among them that an
/// operation has no ordered kernel.
class KernelWarnings : c10::WarningHandler {
 public:
  explicit KernelWarnings(Monitor& monitor) : monitor_(monitor) {}

 private:
  void process(const c10::Warning& warning) override;

  Monitor& monitor_;
  c10::WarningUtils::WarningHandlerGuard guard_{this};
};

}  // namespace toolkit
