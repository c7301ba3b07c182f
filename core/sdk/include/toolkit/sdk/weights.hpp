// Lets an importer read files of weights; toolkit/abi/weights.h has the contract.
//     TK_PLUGIN(tk::with_weights<Caffe>(tk::importer<Caffe>("caffe")))
#pragma once

#include <string>

#include "toolkit/abi/weights.h"
#include "toolkit/sdk/plugin.hpp"

namespace tk {

/// void read_weights(const std::string& path, Record& tensors) const;
template <class T>
tk_component with_weights(tk_component component) {
  static const tk_weights functions{
      sizeof(tk_weights),
      [](void* self, tk_context* context, const char* path, tk_record* tensors) {
        return detail::fill<T>(self, context, tensors,
                               [&](const T& it, Record& record) { it.read_weights(path, record); });
      }};
  component.extension = [](const char* id) -> const void* {
    return std::string(id) == TK_WEIGHTS_EXTENSION ? &functions : nullptr;
  };
  return component;
}

}  // namespace tk
