// JPEG files, straight from libjpeg-turbo. A plain one is grey or in three colours.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "toolkit/sdk/tensor.hpp"

/// Through OpenCV, libjpeg decodes a damaged file without failing, and fills the rest with grey or
/// with noise. This throws for such a file, and for one that is too large. Other kinds pass.
void require_sound_jpeg(const std::string& path, std::span<const unsigned char> bytes);

/// All of the image; of width 0 unless the bytes begin as a plain file does.
tk_region measure_plain_jpeg(std::span<const unsigned char> bytes);

/// The region, or else all, as upright RGB planes. Empty unless the file is plain, and has no
/// fault.
tk::Tensor decode_plain_jpeg(std::span<const unsigned char> bytes,
                             const std::optional<tk_region>& region = {});
