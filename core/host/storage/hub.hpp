#pragma once

#include <functional>
#include <string>

#include "host/base/files.hpp"
#include "host/base/monitor.hpp"

namespace toolkit {

struct HubWeights {
  fs::path path;
  std::string revision;  ///< The commit that they are from; "" if the hub did not say.
  std::string sha256;
};

/// The model.safetensors of the Hugging Face model "owner/name" or "owner/name@revision", from the
/// cache that huggingface_hub shares, and downloaded into it if need be. Honours that library's
/// variables. A download enters the cache only if it has the hash that the hub gives, and `verify`,
/// which is given its path, does not throw.
HubWeights fetch_from_hub(Monitor& monitor, const std::string& id,
                          const std::function<void(const fs::path&)>& verify);

}  // namespace toolkit
