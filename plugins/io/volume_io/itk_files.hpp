// Files through ITK's ImageIO classes. Errors are BadInput, and name the file.
#pragma once

#include <optional>

#include "common/files.hpp"
#include "common/grid.hpp"

namespace volume_io {

namespace fs = common::fs;

struct Volume {
  tk::Tensor voxels;  ///< [channels, z, y, x]: uint8 or int16 if the file is, otherwise float32.
  common::Matrix to_world;
};

/// ITK's and GDCM's own warnings would go straight to the terminal, and may quote patient tags.
void silence_libraries();

/// Throws unless a volume may have that many values.
void require_voxel_count(double count, const fs::path& file);

/// By the file's suffix; without a volume's, as DICOM.
Volume read_volume(const fs::path& file);

/// Writes labels of uint8 or uint16 as NRRD or MetaImage, on the grid of the file `like`.
void write_like(const fs::path& file, const tk::Tensor& labels, const fs::path& like);

}  // namespace volume_io
