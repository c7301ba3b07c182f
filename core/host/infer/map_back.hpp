#pragma once

#include "host/data/record.hpp"

namespace toolkit {

/// Moves a prediction's boxes and keypoints from the sample's coordinates to its source's, by the
/// sample's "to_source". Throws for a dense field that would have to be resampled.
Record map_back(Record prediction, const Record& sample);

}  // namespace toolkit
