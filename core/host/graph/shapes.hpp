// What an operation would give, found without its arguments' numbers.
#pragma once

#include <optional>
#include <vector>

#include "host/graph/recording.hpp"

namespace toolkit {

/// Results, flattened; nothing for an absent tensor.
using Shapes = std::vector<std::optional<Value>>;

/// A tensor without numbers.
at::Tensor symbolic_tensor(at::IntArrayRef sizes, at::ScalarType dtype);

/// Arguments may be symbolic or real. Throws if they are wrong, or if the shapes depend on their
/// numbers.
Shapes result_shapes(const c10::OperatorHandle& operation, const torch::jit::Stack& arguments);

}  // namespace toolkit
