// NumPy's .npy files.
#pragma once

#include <ATen/core/Tensor.h>

#include "host/base/files.hpp"

namespace toolkit {

/// An array of plain numbers, in either byte order and either memory order.
at::Tensor read_npy(const fs::path& path);

/// Replaces `path` atomically.
void write_npy(const fs::path& path, const at::Tensor& tensor);

}  // namespace toolkit
