// A forward pass as a list of operations, for inputs of one shape.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include <ATen/core/dispatch/Dispatcher.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"
#include "host/record/record.hpp"

namespace toolkit {

class Model;

/// The pass is more than a fixed list of operations. The message says why.
class Unrecordable : public InputError {
 public:
  using InputError::InputError;
};

/// An argument of a step.
struct Operand {
  /// Holds the argument if `values` is empty. A number that stands for a tensor is one of rank 0.
  /// Parameters and buffers are the model's own tensors, not copies.
  c10::IValue constant;
  /// Indices into Recording::values: one, or those of a Tensor[].
  std::vector<int> values;
  bool is_list = false;
};

/// What is passed for an operand, given a tensor for each of Recording::values.
c10::IValue argument_for(const Operand& operand, const std::vector<at::Tensor>& values);

struct Step {
  c10::OperatorHandle operation;
  std::vector<Operand> operands;  ///< One for each argument of the schema.
  std::vector<int> results;       ///< Flattened as by to_tensors; kNoValue for an absent tensor.
};

/// The step's arguments, if it calls `name` and only the first, which is left out as None, depends
/// on the inputs.
std::optional<torch::jit::Stack> fixed_arguments(const Step& step, std::string_view name);

inline constexpr int kNoValue = -1;

/// A field of the batch, a result of a step, or a constant that is an output or part of a list.
struct Value {
  std::vector<int64_t> sizes;
  at::ScalarType dtype;
  at::Tensor constant{};  ///< Undefined unless it is one.

  /// Float32 images or volumes, and not empty.
  bool is_float_batch() const {
    return dtype == at::kFloat && (sizes.size() == 4 || sizes.size() == 5) &&
           std::ranges::min(sizes) > 0;
  }
};

/// A value under the name of a field.
struct Port {
  std::string name;
  int value;
  tk_role role;
  tk_batching batching;
};

/// What does not depend on the inputs has been computed, and is a constant. So a recording is out
/// of date once the weights change. Operations that hand on their input as it is, such as dropout,
/// leave no step.
struct Recording {
  std::vector<Value> values;
  std::vector<Step> steps;    ///< In the order of the calls.
  std::vector<Port> inputs;   ///< The fields whose numbers or shape the pass used.
  std::vector<Port> outputs;  ///< One may be an input, a constant, or the value of another.
  Strings offered;            ///< The names of all the batch's fields.

  /// Whether the pass would make the same calls for this batch.
  bool fits(const Record& batch) const;
};

/// For each value, the steps that read it. An output has the further reader `steps.size()`.
std::vector<std::vector<size_t>> readers_of(const Recording& recording);

/// Records the model in eval mode, without computing: only the shapes and types of the batch's
/// tensors matter. Throws Unrecordable, or what the model itself throws. Thread-safe.
Recording record(const Model& model, const Record& batch);

/// The same for any work that `pass` has components do on the calling thread.
Recording record(const std::function<Record(const Record&)>& pass, const Record& batch);

}  // namespace toolkit
