// Objects' masks, from a sample's coordinates to runs in its source's.
#pragma once

#include <ATen/core/Tensor.h>

namespace toolkit {

/// `masks` are runs in a sample of `from` pixels, or logits over all of it, which are interpolated
/// bilinearly and cut at 0. `to_source` is [3, 3]. Returns runs within `to`. The work follows the
/// objects' sizes, and no image of the source's size is made.
at::Tensor map_object_masks(const at::Tensor& masks, const at::Tensor& to_source,
                            at::IntArrayRef from, at::IntArrayRef to);

}  // namespace toolkit
