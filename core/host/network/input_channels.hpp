#pragma once

#include "host/network/load.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {

/// If a 2D model's first convolution differs from the file's only in its input channels, gives the
/// file's those of the model. Its filters are repeated in turn, and scaled so that an image whose
/// bands are all alike gets the same response.
void adapt_input_channels(Tensors& file, const Model& model, Coverage coverage, Reporter& reporter);

}  // namespace toolkit
