#pragma once

#include <string>
#include <vector>

#include "host/export/sizes.hpp"

namespace c10 {
struct IValue;
}

namespace toolkit {
struct Operand;
struct Step;
}  // namespace toolkit

namespace toolkit::onnx {

class Translation;

/// One step, as its conversion sees it. Arguments go by their names in the schema, and "" is the
/// first. Asking for a plain value throws SizeDependent if the recordings differ in it.
class Site {
 public:
  /// With `half`, it presents all that is float32 as float16.
  Site(Translation& translation, size_t step, bool half);

  /// The type that stands for one of the recording's.
  at::ScalarType in_use(at::ScalarType recorded) const {
    return half_ && recorded == at::kFloat ? at::kHalf : recorded;
  }

  /// Whether the schema has the argument, and it is not None.
  bool has(const char* name) const;

  /// Each takes a number for a tensor too, and gives a nameless wire for None.
  Wire tensor(const char* name = "") { return has(name) ? tensor(name, dtype(name)) : Wire(); }
  Wire tensor(const char* name, at::ScalarType dtype);
  Wires tensors(const char* name, at::ScalarType dtype);
  /// What Quantizer::operands gives for a layer that runs in int8, and otherwise nothing.
  Wires quantized_operands();
  at::ScalarType dtype(const char* name = "") const;
  Shape shape(const char* name = "") const;
  int64_t rank(const char* name = "") const { return std::ssize(shape(name)); }
  /// The type in which PyTorch compares two arguments.
  at::ScalarType common_dtype(const char* a, const char* b) const;

  int64_t integer(const char* name) const;
  double real(const char* name) const;
  bool flag(const char* name) const;
  std::string text(const char* name) const;
  Ints integers(const char* name) const;
  /// With `count` items, though the argument may give one for all.
  Ints integers(const char* name, int64_t count) const;
  /// A dimension of the first argument, counted from 0.
  int64_t axis(const char* name) const;

  /// For arguments that may follow the input's shape: a number, which `fallback` replaces if it is
  /// None, and a list.
  Size size(const char* name, int64_t fallback) const;
  Shape sizes(const char* name) const;
  /// An int64 [n] in the graph.
  Wire list(const Shape& sizes);

  size_t result_count() const;
  at::ScalarType result_dtype() const;
  Shape result_shape(size_t index = 0) const;

  /// Throws, naming the operation and this `use` of it.
  [[noreturn]] void refuse(const std::string& use) const;

  Graph& graph;

 private:
  /// As it was in the first recording.
  const Step& first() const;
  /// One for each recording.
  std::vector<const Operand*> operands(const char* name) const;
  const c10::IValue& fixed(const char* name) const;
  /// Enough like the argument for PyTorch's rules of type promotion.
  at::Tensor stand_in(const char* name) const;

  Translation& translation_;
  size_t step_;
  bool half_;
};

}  // namespace toolkit::onnx
