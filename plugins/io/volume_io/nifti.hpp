// What ITK leaves undone for NIfTI.
#pragma once

#include "itk_files.hpp"

namespace volume_io {

/// Throws for NIfTI-2, and for a file that is cut short or damaged, which ITK would fill with
/// zeros.
void require_whole_nifti(const fs::path& file);

/// Writes labels of uint8 or uint16 under the geometry of `like`, bit for bit. ITK would reduce its
/// qform and sform to one matrix, and round it.
void write_nifti(const fs::path& file, const tk::Tensor& labels, const fs::path& like);

/// The same on the grid of a "to_world".
void write_nifti(const fs::path& file, const tk::Tensor& labels, const common::Matrix& to_world);

}  // namespace volume_io
