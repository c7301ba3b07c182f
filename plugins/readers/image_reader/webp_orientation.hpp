#pragma once

#include <span>

/// The orientation in a WebP file's EXIF data, which OpenCV passes over. 1 for any other bytes.
int webp_orientation(std::span<const unsigned char> bytes);
