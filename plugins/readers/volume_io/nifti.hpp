// NIfTI-1 and NIfTI-2. ITK would refuse a sheared grid, prefer the qform to most sforms, and fill a
// file that is cut short with zeros.
#pragma once

#include "volume.hpp"

namespace volume_io {

Volume read_nifti(const fs::path& file);

/// Writes uint8, uint16 or float32, with any channels as a fourth axis, in the version and under
/// the geometry of `like`, bit for bit. Throws std::system_error unless they are written whole.
void write_nifti(const fs::path& file, const tk::Tensor& labels, const fs::path& like);

/// The same on the grid of a "to_world".
void write_nifti(const fs::path& file, const tk::Tensor& labels, const common::Matrix& to_world);

}  // namespace volume_io
