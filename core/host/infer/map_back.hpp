#pragma once

#include "host/record/record.hpp"

namespace toolkit {

/// Moves a prediction from the sample's coordinates to its source's, by the sample's "to_source".
/// A dense field, which spans the sample's image at any resolution, is resampled to the size of the
/// source's image: linearly, or if it holds classes, by a vote of the neighbouring pixels.
Record map_back(Record prediction, const Record& sample, const Record& source);

/// The objects that were found in the several samples of one source, each mapped back.
Record joined_objects(const std::vector<Record>& parts);

}  // namespace toolkit
