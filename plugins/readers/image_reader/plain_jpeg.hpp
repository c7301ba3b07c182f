// Grey and colour JPEG files, straight from libjpeg-turbo, as upright RGB planes.
#pragma once

#include <optional>
#include <span>

#include "toolkit/sdk/tensor.hpp"

/// All of the image; of width 0 unless the bytes begin as such a file does.
tk_region measure_plain_jpeg(std::span<const unsigned char> bytes);

/// The region, or else all of the image. Empty unless the bytes are such a file, without any fault.
tk::Tensor decode_plain_jpeg(std::span<const unsigned char> bytes,
                             const std::optional<tk_region>& region = {});
