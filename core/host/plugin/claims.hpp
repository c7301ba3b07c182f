// Which reader takes a file or a folder, judged from the manifests.
#pragma once

#include "host/manifest/registry.hpp"

namespace toolkit {

/// The host reads these itself.
inline constexpr const char* kArraySuffix = ".npy";

struct Claim {
  const ComponentInfo* reader = nullptr;
  size_t suffix_length = 0;
  bool in_series = false;  ///< The file's folder can be read as one source.
};

/// A file goes by its suffix, or else by its first bytes; a folder by the files in it.
Claim claim_of(const Registry& registry, const fs::path& path);

/// Whether a file that the reader claims only goes with a series, as its labels do.
bool is_beside_series(const ComponentInfo& reader, const fs::path& file);

}  // namespace toolkit
