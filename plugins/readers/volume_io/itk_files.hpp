// NRRD, MetaImage and the pixels of DICOM, through ITK's ImageIO classes.
#pragma once

#include "volume.hpp"

namespace volume_io {

/// ITK's and GDCM's own warnings would go straight to the terminal, and may quote patient tags.
void silence_libraries();

/// NRRD or MetaImage, by the file's suffix.
Volume read_volume(const fs::path& file);

struct DicomPixels {
  tk::Tensor voxels;      ///< As a Volume's, with the frames in the file's order.
  common::Point spacing;  ///< What GDCM makes of this class of file.
  Rescale rescale;        ///< What was applied, to all frames alike.
};
DicomPixels read_dicom_pixels(const fs::path& file);

/// Writes labels of uint8 or uint16 as NRRD, with their segments, or as MetaImage, on the grid of
/// the file `like`. Throws std::system_error unless they are written whole.
void write_like(const fs::path& file, const tk::Tensor& labels, const fs::path& like,
                const std::vector<common::Segment>& segments);

}  // namespace volume_io
