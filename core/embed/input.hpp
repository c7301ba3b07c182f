#pragma once

#include "host/base/json.hpp"
#include "host/record/record.hpp"
#include "toolkit/embed.h"

namespace toolkit::embed {

/// A copy of the caller's memory, as a reader would give it. Throws if the input is malformed.
Record source_from(const tk_input& input, const Json& description);

}  // namespace toolkit::embed
