#pragma once

#include "toolkit/sdk.hpp"

namespace rfdetr {

/// A convolution of a map whose channels are last, [B, H, W, C].
tk::nn::Layer on_channels_last(const tk::nn::Conv& convolution);

/// Fuses the trunk's stages into the one map that the decoder reads. Channels are last.
tk::nn::Layer projector(const tk::Scope& s, int64_t in, int64_t width, int64_t blocks);

}  // namespace rfdetr
