// A tk_node is a Json under another name.
#pragma once

#include "host/base/json.hpp"
#include "toolkit/abi/base.h"

namespace toolkit {

inline tk_node* to_node(Json& value) { return reinterpret_cast<tk_node*>(&value); }
inline const tk_node* to_node(const Json& value) {
  return reinterpret_cast<const tk_node*>(&value);
}

}  // namespace toolkit
