#pragma once

#include <variant>

#include "host/conformance/conformance.hpp"
#include "host/conformance/subject.hpp"

namespace toolkit {

bool reads_files(const ComponentInfo& component);

/// Finds inputs on which the component runs: among the request's data, or in a recipe that names
/// it, or else in one that takes it in the place of another. If everything was refused as bad
/// input, the verdict is a skip; if something failed, a failure.
std::variant<Subject, Verdict> place(Session& session, const ComponentInfo& component,
                                     const ConformanceRequest& request);

}  // namespace toolkit
