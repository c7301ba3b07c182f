#pragma once

#include "toolkit/sdk.hpp"

namespace hugging_face {

/// As those of networks.hpp.
void import_rfdetr(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model);

/// What its recipe has otherwise than the other detectors': the resizing, and any masks.
void finish_rfdetr(const tk::Record& tensors, const tk::NodeWriter& recipe);

}  // namespace hugging_face
