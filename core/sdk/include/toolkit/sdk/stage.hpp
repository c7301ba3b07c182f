#pragma once

#include <functional>
#include <string>
#include <vector>

#include "toolkit/sdk/node.hpp"
#include "toolkit/sdk/record.hpp"

namespace tk {

/// One piece of a model's forward pass; toolkit/abi/stages.h has the contract.
struct Stage {
  std::string name;
  std::vector<std::string> scopes;
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  std::function<void(const Record& inputs, Record& outputs)> run;
};

namespace detail {

/// The tk_component.extension of a model class that has `stages()`.
template <class T>
const void* stages_extension(const char* id) {
  static const tk_stages functions{
      sizeof(tk_stages),
      [](void* self, tk_context* context, tk_node* list) {
        return guarded(context, [&] {
          for (const Stage& stage : static_cast<const T*>(self)->stages()) {
            const NodeWriter entry = NodeWriter(list).append();
            entry.set("name", stage.name);
            entry.set("scopes", stage.scopes);
            entry.set("reads", stage.reads);
            entry.set("writes", stage.writes);
          }
        });
      },
      [](void* self, tk_context* context, size_t index, const tk_record* inputs,
         tk_record* outputs) {
        return guarded(context, [&] {
          Record written = Record::borrow(outputs);
          static_cast<const T*>(self)->stages().at(index).run(Record::borrow(inputs), written);
        });
      }};
  return std::string(id) == TK_STAGES_EXTENSION ? &functions : nullptr;
}

}  // namespace detail
}  // namespace tk
