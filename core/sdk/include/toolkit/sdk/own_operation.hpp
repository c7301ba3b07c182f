#pragma once

#include "toolkit/sdk/record.hpp"

namespace tk {

/// Runs an operation with a gradient of its own, as toolkit/abi/own_operation.h tells. `T` has:
///     static constexpr const char* kName;
///     static void forward(const Record& inputs, Record& outputs);
///     static void backward(const Record& inputs, const Record& gradients, Record& results);
template <class T>
Record apply_own(const Record& inputs) {
  static const tk_own_operation operation{
      sizeof(tk_own_operation), T::kName,
      [](tk_context* context, const tk_record* given, tk_record* outputs) {
        return detail::guarded(context, [&] {
          Record record = Record::borrow(outputs);
          T::forward(Record::borrow(given), record);
        });
      },
      [](tk_context* context, const tk_record* given, const tk_record* gradients,
         tk_record* results) {
        return detail::guarded(context, [&] {
          Record record = Record::borrow(results);
          T::backward(Record::borrow(given), Record::borrow(gradients), record);
        });
      }};
  const auto* api =
      static_cast<const tk_own_operation_api*>(host().extension(TK_OWN_OPERATION_EXTENSION));
  if (api == nullptr) throw Error(TK_FAILED, "this host lacks " TK_OWN_OPERATION_EXTENSION);
  Record outputs;
  check(api->apply(context(), &operation, inputs.handle(), outputs.handle()));
  return outputs;
}

}  // namespace tk
