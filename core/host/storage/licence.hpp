// What is known of the terms of weights on the hub.
#pragma once

#include <optional>
#include <string>

#include "host/manifest/registry.hpp"

namespace toolkit {

/// One sentence about the model "owner/name", or "" if its `card` gives a permissive licence and no
/// model plugin's "restricted_weights" says otherwise. There is no card if it could not be read.
std::string licence_notice(const Registry& registry, const std::string& name,
                           const std::optional<std::string>& card);

}  // namespace toolkit
