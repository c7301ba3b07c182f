#pragma once

#include "toolkit/sdk/geometry.hpp"

/// Bilinear resizing of an 8-bit [channels, height, width] tensor, whose filter widens as it
/// shrinks. Gives the same bytes as Pillow's Image.resize with BILINEAR, horizontal pass first.
tk::Tensor resize_antialiased(const tk::Tensor& pixels, tk::Size size);
