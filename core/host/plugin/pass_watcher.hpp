#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/FunctionRef.h>

#include "host/plugin/call.hpp"

namespace toolkit {

/// Stands between a model and its operations, for one forward pass in training.
class PassWatcher {
 public:
  virtual ~PassWatcher() = default;

  /// Replaces the arguments on the stack with the results. `execute` does so by running it.
  virtual void run(Call& call, const c10::OperatorHandle& operation, torch::jit::Stack& stack,
                   c10::function_ref<void()> execute) = 0;
  /// The model is about to do what a graph would not repeat. May throw. `doing` follows "the
  /// model".
  virtual void note_obstacle(const std::string& doing) = 0;
};

inline void note_obstacle(const Call& call, const char* doing) {
  if (call.watcher != nullptr) call.watcher->note_obstacle(doing);
}

}  // namespace toolkit
