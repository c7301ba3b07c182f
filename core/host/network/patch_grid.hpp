// Weights of a vision transformer, for another size of input or of patch than they were trained at.
#pragma once

#include "host/network/load.hpp"

namespace toolkit {

/// Gives the file's patch kernel and position table the model's shapes, if its description has a
/// "patch_grid" and they differ only in their sizes.
void resample_patch_grid(Checkpoint& file, const Model& model, Coverage coverage,
                         Reporter& reporter);

}  // namespace toolkit
