// The checks of a component that runs. Each throws, or fails, if the component is at fault.
#pragma once

#include "host/conformance/isolation.hpp"
#include "host/conformance/subject.hpp"

namespace toolkit {

Verdict check_bad_input(Session& session, const ComponentInfo& component);
Verdict check_options(const Subject& subject, const ComponentInfo& component);
Verdict check_handles(const Subject& subject);
Verdict check_determinism(const Subject& subject, const ComponentInfo& component);
Verdict check_threads(const Subject& subject);
Verdict check_saving(Session& session, const Subject& subject);
/// In gradients.cpp.
Verdict check_gradients(Session& session, const Subject& subject, const ComponentInfo& component);

}  // namespace toolkit
