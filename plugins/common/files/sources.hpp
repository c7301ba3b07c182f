#pragma once

#include <filesystem>

#include "toolkit/sdk.hpp"

namespace common {

/// Tells whoever packs the dataset that its samples depend on this file or folder, or on its
/// absence. Needed only for what may be neither under the dataset's path nor beside its images.
inline void declare_source(const tk::Setup& setup, const std::filesystem::path& path) {
  if (setup.description["sources"]) setup.describe["sources"].append().assign(path.string());
}

}  // namespace common
