#pragma once

#include <cstddef>
#include <span>
#include <string>

/// OpenCV's own limits.
constexpr size_t kMostImagePixels = size_t{1} << 30;
constexpr const char* kImageTooLarge =
    ": it has more than 2^30 pixels, or 2^20 on a side, which is the limit; tile it or scale it "
    "down";

/// Through OpenCV, libjpeg decodes a damaged file without failing, and fills the rest with grey or
/// with noise. This throws for such a file, and for one that is too large. Other kinds pass.
void require_sound_jpeg(const std::string& path, std::span<const unsigned char> bytes);
