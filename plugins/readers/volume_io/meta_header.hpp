#pragma once

#include "stored_data.hpp"

namespace volume_io {

/// Where MetaIO will look for the voxels of a MetaImage.
StoredData meta_image_data(const fs::path& file);

}  // namespace volume_io
