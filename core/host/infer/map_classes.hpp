#pragma once

#include <ATen/core/Tensor.h>

namespace toolkit {

/// Resamples class ids of [channels, z, y, x] to `sizes`. `to_input` is float64 [4, 4], from the
/// result's (x, y, z, 1) to the input's. Each voxel takes the class that has the most linear weight
/// among its eight neighbours, which gives smoother borders than the nearest one would.
at::Tensor resample_classes(const at::Tensor& classes, const at::Tensor& to_input,
                            at::IntArrayRef sizes);

}  // namespace toolkit
