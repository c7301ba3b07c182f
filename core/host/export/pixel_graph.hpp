#pragma once

#include "host/base/json.hpp"
#include "host/record/record.hpp"

namespace toolkit {

/// Scales the batch's images by the description's "pixel_range", if it has one, as `fit_pixels`
/// does. Only while the batch is recorded.
void record_pixel_scale(Record& batch, const Json& description);

}  // namespace toolkit
