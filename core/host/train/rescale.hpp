#pragma once

#include "host/record/collate.hpp"

namespace toolkit {

/// `multiple` * round(size * scale / multiple), with halves going to the even one; at least
/// `multiple`.
int64_t scaled_size(int64_t size, double scale, int64_t multiple);

/// The batch at another scale, by its fields' roles. Dense fields are resampled bilinearly with
/// their corners aligned, or if they are integer masks, from the nearest pixel. Scale 1 changes
/// nothing.
Batch rescale(Batch batch, double scale, int64_t multiple);

}  // namespace toolkit
