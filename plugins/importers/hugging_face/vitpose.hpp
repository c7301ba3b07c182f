#pragma once

#include "toolkit/sdk.hpp"

namespace hugging_face {

/// All of a ViTPose folder's checkpoint but its normalisation.
void import_vitpose(const tk::Node& config, const tk::Node& processor, tk::Record& tensors,
                    const tk::NodeWriter& checkpoint);

}  // namespace hugging_face
