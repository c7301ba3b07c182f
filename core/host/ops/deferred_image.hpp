// An image is handed to the transforms before it is decoded. If they crop it, or ask for a draft,
// only that much is decoded; any other use decodes it.
#pragma once

#include <functional>

#include <ATen/core/Tensor.h>

#include "toolkit/abi/regions.h"

namespace toolkit {

using DecodeRegion = std::function<at::Tensor(const tk_region&)>;

/// A uint8 [3, height, width] without data. It must not reach LibTorch.
at::Tensor defer_image(const tk_region& region, DecodeRegion decode);
bool is_deferred_image(const at::Tensor& tensor);

// These take a deferred image.
at::Tensor decoded(const at::Tensor& image);
/// Still deferred. Undefined unless the slice is of some rows or columns.
at::Tensor slice_deferred(const at::Tensor& image, int64_t dimension, int64_t start, int64_t end);
at::Tensor decoded_draft(const at::Tensor& image, int64_t least_height, int64_t least_width);

}  // namespace toolkit
