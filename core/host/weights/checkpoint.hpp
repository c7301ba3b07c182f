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
  Tensors training{};              ///< Every name has a slash. Empty in best.safetensors.
  std::vector<Tensors> members{};  ///< Of an ensemble: the weights of its further networks.
  fs::path previous{};    ///< Of an imported cascade: the stage whose prediction this one takes.
  Tensors calibration{};  ///< For int8, as `Calibration` gives it. It is of these weights alone.
};

void save_checkpoint(const fs::path& path, const Checkpoint& checkpoint);

/// Throws if the file is not a checkpoint, is damaged, or is of a newer format.
Checkpoint load_checkpoint(const fs::path& path);

/// Takes any safetensors or PyTorch file: one that is no checkpoint gives only `model`.
Checkpoint load_checkpoint_or_weights(const fs::path& path);

/// The model's tensors in such a file. `notes` gets what `read_pytorch_file` gives.
Tensors load_weights_with_notes(const fs::path& path, Json& notes);

}  // namespace toolkit
