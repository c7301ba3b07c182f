#pragma once

#include <string>
#include <unordered_map>

#include "host/graph/recording.hpp"
#include "host/ops/observer.hpp"

namespace toolkit {

/// Records the operations that plugins call on this thread. They get symbolic tensors, which have a
/// shape and a type but no numbers.
class Recorder : public OperationObserver {
 public:
  explicit Recorder(const Record& batch);

  /// The batch, with symbolic tensors.
  const Record& batch() const { return batch_; }

  /// Takes an operation if any of its arguments is symbolic.
  bool take(const c10::OperatorHandle& operation, torch::jit::Stack& stack) override;
  void note_use(const at::TensorImpl& tensor) override;
  void note_read(const at::Tensor& tensor) override;
  Record inline_own(const std::string& name, const std::function<Record()>& forward) override;
  [[noreturn]] void refuse(const std::string& reason) override;

  /// A refusal counts even if the plugin caught it.
  void throw_if_refused() const;
  Recording finish(const Record& outputs);

 private:
  at::Tensor add_symbol(const Value& value);
  int value_of(const at::Tensor& tensor);
  Operand operand_of(const c10::IValue& argument);

  Record batch_;
  Recording recording_;
  /// Each symbolic tensor is kept, so that its address stays its own.
  std::unordered_map<const at::TensorImpl*, std::pair<at::Tensor, int>> symbols_;
  std::vector<bool> used_;  ///< For each field of the batch, which are the first values.
  std::string own_operation_;
  std::string refusal_;
};

}  // namespace toolkit
