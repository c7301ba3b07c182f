// Lets a codec warn of data that it does not suit; toolkit/abi/advice.h has the contract.
//     TK_PLUGIN(tk::with_advice<Grid>(tk::codec<Grid>("grid")))
#pragma once

#include <string>
#include <vector>

#include "toolkit/abi/advice.h"
#include "toolkit/sdk/plugin.hpp"

namespace tk {

/// std::vector<std::string> advise(const std::vector<Record>& samples) const;
/// The component keeps the extensions that it has.
template <class T>
tk_component with_advice(tk_component component) {
  static const tk_advice functions{
      sizeof(tk_advice), [](void* self, tk_context* context, const tk_record* const* samples,
                            size_t count, tk_node* warnings) {
        return detail::guarded(context, [&] {
          std::vector<Record> records;
          records.reserve(count);
          for (size_t i = 0; i < count; ++i) records.push_back(Record::borrow(samples[i]));
          NodeWriter(warnings).assign(detail::shared<T>(self).advise(records));
        });
      }};
  static const auto others = component.extension;
  component.extension = [](const char* id) -> const void* {
    if (std::string(id) == TK_ADVICE_EXTENSION) return &functions;
    return others != nullptr ? others(id) : nullptr;
  };
  return component;
}

}  // namespace tk
