#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "host/plugin/call.hpp"

namespace toolkit {

/// Carries out an operation: replaces the checked arguments on the stack with the results.
/// Tensors among both may be deferred.
using Kernel = void (*)(Call& call, const c10::OperatorHandle& operation, torch::jit::Stack& stack);

/// LibTorch's own, unless the host has more to do for this operation.
Kernel choose_kernel(const c10::OperatorHandle& operation);

}  // namespace toolkit
