#pragma once

#include <span>

#include "toolkit/sdk/tensor.hpp"

/// RGB planes straight from libjpeg: the pixels that OpenCV gives, without its passes over them.
/// Empty unless the bytes are a faultless grey or colour JPEG file without EXIF data.
tk::Tensor decode_plain_jpeg(std::span<const unsigned char> bytes);
