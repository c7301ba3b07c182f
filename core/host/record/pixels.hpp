// Between an image's values in its file and the levels from 0 to 255 that transforms take.
// docs/images.md has the rules.
#pragma once

#include <optional>

#include "host/base/json.hpp"
#include "host/base/monitor.hpp"
#include "host/record/record.hpp"

namespace toolkit {

/// The "pixel_type" of a description that was stored without one. Its weights were trained on
/// images that were each cut down to 8-bit RGB.
inline constexpr const char* kRgb8 = "rgb8";

/// Notes that a 2D image which is not of 8 bits holds its file's values.
void mark_unscaled(Record& source);
bool is_unscaled(const Record& source);

/// An unscaled image as floats, with NaN where it has no data.
at::Tensor pixel_values(const Record& source);

/// levels = (values - offset) / step, with float32 [channels, 1, 1] of each.
struct PixelScale {
  at::Tensor offset;
  at::Tensor step;
};
/// That of the description's "pixel_range", if it is of a 2D task and has one.
std::optional<PixelScale> pixel_scale(const Json& description);

/// Gives a 2D source the levels and the channels of the description. Throws if a file has other
/// bands. Thread-safe.
void fit_pixels(Monitor& monitor, Record& source, const Json& description);

/// The image and the texts of a source that was fitted to one network, for another.
Record refit_pixels(Monitor& monitor, const Record& source, const Json& description);

/// A sentence on the "pixel_range" of a description, which must have one.
std::string pixel_summary(const Json& description);

}  // namespace toolkit
