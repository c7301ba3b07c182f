// Between LibTorch's tensors and the kernels' grids.
#pragma once

#include <ATen/core/Tensor.h>

#include "host/kernels/grid.hpp"

namespace toolkit::kernels {

/// Whether the host's own kernels are used, in the whole process. They are unless told otherwise.
void allow_own_kernels(bool allowed);
bool own_kernels_in_use();

/// Float32 in this process's memory, and not empty.
bool is_plain_float(const at::Tensor& tensor);
/// That, and a batch of images or volumes.
bool is_float_batch(const at::Tensor& tensor);

/// The distance between pixels, or 0 if they are not evenly spaced with their channels together.
int64_t pixel_pitch(const at::Tensor& tensor);
/// With its channels last, and nothing between its pixels.
at::Tensor without_gaps(const at::Tensor& tensor);
/// The tensor itself if a Grid can describe it, as it can a slice of channels; otherwise a copy.
at::Tensor with_channels_last(const at::Tensor& tensor);
at::Tensor empty_channels_last(at::IntArrayRef sizes);
/// Of a tensor from one of those two.
Grid grid_of(const at::Tensor& tensor);
/// The same without its rows, for a tensor of any type.
Grid shape_of(const at::Tensor& tensor);
/// Absent for an undefined tensor.
ConstRows rows_of(const at::Tensor& tensor);

/// Two or three numbers as three; `depth` is that of an image.
Triple to_triple(at::IntArrayRef values, int64_t depth);

}  // namespace toolkit::kernels
