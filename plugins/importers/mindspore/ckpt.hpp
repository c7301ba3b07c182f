// MindSpore's .ckpt format: one protobuf message that lists named tensors.
#pragma once

#include <string>
#include <vector>

#include "toolkit/sdk/tensor.hpp"

namespace ckpt {

struct NamedTensor {
  std::string name;
  tk::Tensor tensor;
};

/// The floating-point tensors, in the file's order; the others are only checked. Nothing is
/// allocated for a size that the file does not back with bytes.
std::vector<NamedTensor> read(const std::string& path);

}  // namespace ckpt
