#pragma once

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

/// The recipe keys that another program's YAML file stands for, by the importer that knows it.
Json import_config(Session& session, const fs::path& file);

}  // namespace toolkit
