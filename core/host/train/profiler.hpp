#pragma once

#include <functional>

#include "host/report/trace.hpp"

namespace toolkit {

/// Runs `work`, and returns a span called `name` with those of the operations and the
/// RECORD_FUNCTION scopes that ran on this thread. On the CPU, that includes a backward pass.
Trace trace_of(const char* name, const std::function<void()>& work);

}  // namespace toolkit
