#pragma once

#include <span>

/// From 1 to 8, or 1 if it has none, in a block that starts as JPEG's does, with "Exif".
int exif_orientation(std::span<const unsigned char> block);

/// The orientation in a WebP file's EXIF data, which OpenCV passes over. 1 for any other bytes.
int webp_orientation(std::span<const unsigned char> bytes);
