#pragma once

#include "host/plugin/call.hpp"
#include "host/plugin/state.hpp"

namespace toolkit {

/// Throws unless the call creates a model.
ModelState& state_in_making(const Call& call);

/// Throws unless the call is a forward pass that may read the slot.
const at::Tensor& value_in_pass(const Call& call, const Slot& slot);

}  // namespace toolkit
