// What the tables that stand for a component's class share.
#pragma once

#include <vector>

#include "toolkit/sdk/record.hpp"

namespace tk::detail {

template <class T>
const T& shared(void* self) {
  return *static_cast<const T*>(self);
}

/// Runs `body(component, record)` as a callback that fills `output`.
template <class T, class Body>
tk_status fill(void* self, tk_context* context, tk_record* output, const Body& body) {
  return guarded(context, [&] {
    Record record = Record::borrow(output);
    body(shared<T>(self), record);
  });
}

inline std::vector<Record> borrow_all(const tk_record* const* handles, size_t count) {
  std::vector<Record> records;
  records.reserve(count);
  for (size_t i = 0; i < count; ++i) records.push_back(Record::borrow(handles[i]));
  return records;
}

}  // namespace tk::detail
