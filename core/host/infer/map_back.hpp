#pragma once

#include "host/data/record.hpp"

namespace toolkit {

/// Moves a prediction from the sample's coordinates to its source's, by the sample's "to_source".
/// A dense field, which spans the sample's image at any resolution, is resampled to the size of the
/// source's image: bilinearly, or if it holds classes, from the nearest pixel.
Record map_back(Record prediction, const Record& sample, const Record& source);

}  // namespace toolkit
