#pragma once

#include <string>
#include <unordered_map>

#include "host/graph/recording.hpp"

namespace toolkit {

/// While it lives, the bridge hands it the operations that plugins call on this thread. They get
/// symbolic tensors, which have a shape and a type but no numbers.
class Recorder {
 public:
  explicit Recorder(const Record& batch);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// This thread's, or null.
  static Recorder* active();

  /// The batch, with symbolic tensors.
  const Record& batch() const { return batch_; }

  /// Replaces the arguments on the stack with symbolic results. If no argument is symbolic, it
  /// returns false instead, and the operation is the caller's to run.
  bool take(const c10::OperatorHandle& operation, torch::jit::Stack& stack);

  /// A plugin looked at this tensor's shape or type.
  void note_use(const at::TensorImpl& tensor);
  /// A plugin wants this tensor's numbers. Throws if it has none.
  void note_read(const at::Tensor& tensor);
  /// Runs a plugin's own operation as the calls that it makes.
  Record inline_own(const std::string& name, const std::function<Record()>& forward);

  [[noreturn]] void refuse(const std::string& reason);
  /// A refusal counts even if the plugin caught it.
  void throw_if_refused() const;
  Recording finish(const Record& outputs);

 private:
  at::Tensor add_symbol(const Value& value);
  int value_of(const at::Tensor& tensor);
  Operand operand_of(const c10::IValue& argument);

  Recorder* outer_;
  Record batch_;
  Recording recording_;
  /// Each symbolic tensor is kept, so that its address stays its own.
  std::unordered_map<const at::TensorImpl*, std::pair<at::Tensor, int>> symbols_;
  std::vector<bool> used_;  ///< For each field of the batch, which are the first values.
  std::string own_operation_;
  std::string refusal_;
};

}  // namespace toolkit
