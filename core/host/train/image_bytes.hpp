// Normalised images go to a GPU as the bytes that they were made from, which are a quarter as much
// to join and to copy, and are normalised again there. Only an image that comes out with the very
// same bits does so, and no plugin can tell.
#pragma once

#include "host/ops/device.hpp"
#include "host/record/collate.hpp"

namespace toolkit {

/// Adds the bytes to a finished sample, if its "to_pixels" gives them.
void add_image_bytes(Record& sample);

/// In pinned memory. If all the samples have bytes, the batch's image is deferred.
Batch collate_for_gpu(std::vector<Record> samples);

/// The batch's record on the copier's device.
Record upload(const Batch& batch, const BatchCopier& copier);

}  // namespace toolkit
