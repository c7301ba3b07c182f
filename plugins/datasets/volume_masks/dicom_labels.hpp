// RTSTRUCT and SEG files as a case's labels.
#pragma once

#include "common/masks/mask_coding.hpp"
#include "layouts.hpp"

namespace volume_masks {

/// The classes of cases with either kind of labels. Unless they are listed, every file is read.
common::Labels classes_of(const std::vector<FoundCase>& cases, const common::MaskHints& hints,
                          const fs::path& root);

/// Sets the "mask" and "annotated" of a sample that holds the case's scan.
void add_dicom_labels(const FoundCase& found, bool by_names, const common::Labels& labels,
                      tk::Record& sample);

}  // namespace volume_masks
