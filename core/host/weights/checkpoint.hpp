#pragma once

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/weights/safetensors.hpp"

namespace toolkit {

/// Enough to predict and, with training state, to resume. docs/checkpoints.md gives the format.
struct Checkpoint {
  Json recipe;
  Json description;  ///< The dataset's, with the class names.
  Json progress;     ///< Where the run stood.
  Tensors model;
  Tensors training{};  ///< Every name has a slash. Empty in best.safetensors.
};

void save_checkpoint(const fs::path& path, const Checkpoint& checkpoint);

/// Throws if the file is not a checkpoint, is damaged, or is of a newer format.
Checkpoint load_checkpoint(const fs::path& path);

/// Takes any safetensors or PyTorch file: one that is no checkpoint gives only `model`.
Checkpoint load_checkpoint_or_weights(const fs::path& path);

}  // namespace toolkit
