#pragma once

#include <functional>
#include <string>

#include "host/base/files.hpp"
#include "host/components/session.hpp"

namespace toolkit {

/// The cached model.safetensors of the Hugging Face model "owner/name", downloaded if need be.
/// Honours HF_ENDPOINT and HF_HUB_OFFLINE. A download enters the cache only if `verify`, which is
/// given its path, does not throw.
fs::path fetch_from_hub(Session& session, const std::string& id,
                        const std::function<void(const fs::path&)>& verify);

}  // namespace toolkit
