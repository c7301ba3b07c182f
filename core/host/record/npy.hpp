// NumPy's .npy files.
#pragma once

#include <ATen/core/Tensor.h>

#include "host/base/files.hpp"
#include "host/record/record.hpp"
#include "toolkit/abi/reader.h"

namespace toolkit {

/// An array of plain numbers, in either byte order and either memory order.
at::Tensor read_npy(const fs::path& path);

/// An array of [y, x], [z, y, x] or [channels, z, y, x] as a record with an "image".
Record read_npy_image(const tk_source& source);

/// Makes a 2D image of such a record, if its array had three axes. The bands are on the shorter of
/// the first and the last.
void take_array_for_image(Record& source);

/// NumPy's code for the tensor's type, as "f4". Throws if it has none.
std::string npy_type(const at::Tensor& tensor);
/// What comes before the tensor's values, in row-major order, in a file.
std::string npy_header(const at::Tensor& tensor);

/// Replaces `path` atomically.
void write_npy(const fs::path& path, const at::Tensor& tensor);

}  // namespace toolkit
