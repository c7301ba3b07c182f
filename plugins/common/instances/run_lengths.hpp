// COCO's run-length encoding, which goes down the columns of an image.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "toolkit/sdk/object_masks.hpp"

namespace common {

/// The same pixels, with x and y swapped. They must not be negative.
tk::ObjectMask transposed(const tk::ObjectMask& mask);

/// COCO's text for lengths that are of the background and of the object in turn.
std::string compress_counts(const std::vector<int64_t>& counts);

/// The text of "counts" for a mask within an image of that size.
std::string encode_run_lengths(const tk::ObjectMask& mask, tk::Size size);

/// The mask as it is stored: transposed. Throws unless the lengths add up to the image.
tk::ObjectMask decode_columns(std::string_view counts, tk::Size size);

}  // namespace common
