// Files written by torch.save: the zip format, and the one before PyTorch 1.6.
#pragma once

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/plugin/state.hpp"

namespace toolkit {

/// Judged by its first bytes, whatever its suffix.
bool is_pytorch_file(const fs::path& path);

/// The state dict that the file is, or holds under a usual key. Tensors come on the CPU, with their
/// stored types and strides. No code in the file is run. `notes` gets the whole numbers, texts
/// and short lists that a zip file has beside it, in maps up to two deep.
Tensors read_pytorch_file(const fs::path& path, Json* notes = nullptr);

}  // namespace toolkit
