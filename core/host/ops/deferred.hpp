// A batch norm's result is handed to the plugin before it is computed. If the plugin goes on to add
// to it or to activate it, all of that is done in one pass over memory; any other use computes it.
#pragma once

#include <functional>

#include <ATen/core/Tensor.h>

#include "host/kernels/normalization.hpp"

namespace toolkit {

/// Has a shape and a type, and no data. It must not reach LibTorch.
at::Tensor defer(kernels::PendingNorm norm);

/// The same for any float32 tensor on the CPU that may well never be needed.
at::Tensor defer(at::IntArrayRef sizes, std::function<at::Tensor()> compute);

/// Null unless `tensor` is deferred and has not been computed.
const kernels::PendingNorm* pending_norm(const at::Tensor& tensor);

/// The real tensor for a deferred one or a deferred image, and any other as it is.
at::Tensor materialized(at::Tensor tensor);

/// Computes the deferred tensors that this thread made and that are still held. That must be done
/// before anything is written in place, and before a plugin's call ends.
void materialize_deferred();

}  // namespace toolkit
