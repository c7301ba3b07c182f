#pragma once

#include <map>
#include <string>

#include "host/base/files.hpp"
#include "host/plugin/state.hpp"
#include "host/record/record.hpp"

namespace toolkit {

using Metadata = std::map<std::string, std::string>;

struct Safetensors {
  Tensors tensors;
  Metadata metadata;
};

/// Checks every size and offset before it allocates anything.
Safetensors read_safetensors(const fs::path& path);

/// Replaces `path` atomically.
void write_safetensors(const fs::path& path, const Safetensors& contents);

/// The format's name for the tensor's type, as "F32". Throws if it has none.
std::string_view type_name(const at::Tensor& tensor);

}  // namespace toolkit
