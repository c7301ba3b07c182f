#pragma once

#include <functional>
#include <string>

#include <ATen/core/dispatch/Dispatcher.h>

#include "host/record/record.hpp"

namespace toolkit {

/// While it lives, it is shown what plugins do with tensors on the thread that made it.
class OperationObserver {
 public:
  OperationObserver();
  OperationObserver(const OperationObserver&) = delete;
  OperationObserver& operator=(const OperationObserver&) = delete;
  virtual ~OperationObserver();

  /// This thread's newest, or null.
  static OperationObserver* active();

  /// May replace the arguments on the stack with the results. If it returns false instead, the
  /// operation is the caller's to run.
  virtual bool take(const c10::OperatorHandle& operation, torch::jit::Stack& stack) = 0;
  /// A plugin looked at this tensor's shape or type.
  virtual void note_use(const at::TensorImpl& tensor) = 0;
  /// A plugin wants this tensor's numbers. Throws if it has none.
  virtual void note_read(const at::Tensor& tensor) = 0;
  /// Runs a plugin's own operation as the calls that it makes.
  virtual Record inline_own(const std::string& name, const std::function<Record()>& forward) = 0;
  /// A plugin is about to do what cannot be observed. Throws.
  virtual void refuse(const std::string& reason) = 0;

 private:
  OperationObserver* outer_;
};

}  // namespace toolkit
