#pragma once

#include "stored_data.hpp"

namespace volume_io {

/// What ITK does not tell of a NRRD. It cannot be asked first, since it opens the data files along
/// with the header.
struct NrrdHeader {
  explicit NrrdHeader(const fs::path& file);

  StoredData data;
  /// From voxel centres to LPS, for a file in left-anterior-superior space. ITK 5.2 negates its x,
  /// where y is to be negated.
  std::optional<common::Matrix> centers;
};

}  // namespace volume_io
