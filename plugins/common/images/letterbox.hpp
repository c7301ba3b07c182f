// Fitting an image into a frame without changing its shape.
#pragma once

#include "toolkit/sdk/geometry.hpp"

namespace common {

/// The largest size of the same shape that the frame holds, rounded down.
inline tk::Size fitted_into(tk::Size image, tk::Size frame) {
  if (image.height * frame.width > image.width * frame.height)
    return {frame.height, std::max<int64_t>(image.width * frame.height / image.height, 1)};
  return {std::max<int64_t>(image.height * frame.width / image.width, 1), frame.width};
}

/// What a dense field holds where there is no image.
inline double blank_of(const tk::Field& field) { return field.role == TK_ROLE_IMAGE ? 114 : 0; }

}  // namespace common
