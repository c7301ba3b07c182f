// Resizing by operations alone, for an exported graph that takes images of any size. ONNX's own
// Resize cannot serve: not every runtime antialiases, and a letterbox's size is known only as the
// graph runs.
#pragma once

#include "toolkit/sdk/geometry.hpp"

struct GraphResizing {
  tk::Size frame;
  bool letterbox;
  bool antialias;
  bool rounds;      ///< To whole levels, as 8-bit images are.
  int64_t classes;  ///< Of a mask, without the background.

  /// Fits the batch's images to the frame. With a letterbox, adds "unpadded_size", int64 [2].
  void apply(const tk::Record& batch, tk::Record& outputs) const;
  /// Moves what has a role of coordinates or of pixels back to the batch's images.
  void restore(const tk::Record& batch, tk::Record& predictions) const;
};
