#pragma once

#include <functional>
#include <string>

#include "host/base/files.hpp"
#include "host/base/monitor.hpp"
#include "host/manifest/registry.hpp"

namespace toolkit {

/// What stands before a model's name in a recipe or a flag.
inline constexpr std::string_view kHubPrefix = "hf:";

struct HubFile {
  fs::path path;
  std::string revision;  ///< The commit that it is from; "" if the hub did not say.
  std::string sha256;
};

/// The model.safetensors of the Hugging Face model "owner/name" or "owner/name@revision", from the
/// cache that huggingface_hub shares, and downloaded into it if need be. Honours that library's
/// variables. A download enters the cache only if it has the hash that the hub gives, and `verify`,
/// which is given its path, does not throw. After it, there is a warning if the weights are not
/// known to be under a permissive licence.
HubFile fetch_from_hub(Monitor& monitor, const Registry& registry, const std::string& id,
                       const std::function<void(const fs::path&)>& verify);

/// Likewise for the folder of the cache that has those files of the model, all of one commit.
/// `verify` is for its weights.
fs::path fetch_hub_folder(Monitor& monitor, const Registry& registry, const std::string& id,
                          const FolderLayout& layout,
                          const std::function<void(const fs::path&)>& verify);

}  // namespace toolkit
