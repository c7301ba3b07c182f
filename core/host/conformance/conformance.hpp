// What toolkit-plugins check and doctor do. Both run plugins' code only in child processes, where
// they return null.
#pragma once

#include <vector>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/conformance/isolation.hpp"

namespace toolkit {

struct ConformanceRequest {
  fs::path file;
  std::vector<fs::path> data;  ///< A component is checked on the first that it accepts.
  Json user;                   ///< Changes to the recipe, which may name its "plugin".
  Isolation isolation;
};

/// {"plugin", "passed", "checks": [{"component", "check", "status", "detail"}]}. It has passed if
/// no check failed. The session's plugins give the components that it is tried with.
Json check_plugin(Session& session, const ConformanceRequest& request);

/// {"libtorch", "devices", "search_path", "loadable", "shadowed", "problems"}.
Json diagnose(Session& session, const Isolation& isolation);

}  // namespace toolkit
