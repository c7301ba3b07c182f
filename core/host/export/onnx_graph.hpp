// An ONNX graph under construction, and its file.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include <ATen/core/Tensor.h>

namespace toolkit::onnx {

inline constexpr int64_t kOpset = 17;

using Ints = std::vector<int64_t>;

/// A tensor of the graph. One without a name stands for an optional input that is left out.
struct Wire {
  std::string name;
  at::ScalarType dtype = at::kFloat;
};
using Wires = std::vector<Wire>;

using Attributes =
    std::vector<std::pair<std::string, std::variant<int64_t, double, std::string, Ints>>>;

/// Of an input or an output: a fixed size, or the name of a free one.
using Axis = std::variant<int64_t, std::string>;

using Signature = std::pair<std::string, std::vector<Axis>>;

using Metadata = std::vector<std::pair<std::string, std::string>>;

class Graph {
 public:
  /// Inputs and outputs are declared first, so that nothing else takes their names.
  Wire input(const std::string& name, at::ScalarType dtype, const std::vector<Axis>& axes);
  Wire output(const std::string& name, at::ScalarType dtype, const std::vector<Axis>& axes);
  void connect(const Wire& from, const Wire& output);
  const std::vector<Signature>& inputs() const { return inputs_; }
  const std::vector<Signature>& outputs() const { return outputs_; }

  /// The same tensor twice is stored once.
  Wire constant(const at::Tensor& tensor, const std::string& name = "");
  Wire ints(const Ints& values);
  Wire number(const at::Scalar& value, at::ScalarType dtype);

  /// The result has the type of the first input, unless another is given.
  Wire node(const std::string& type, const Wires& inputs, const Attributes& attributes = {},
            std::optional<at::ScalarType> dtype = {});
  Wires node_of_many(const std::string& type, const Wires& inputs, const Attributes& attributes,
                     const std::vector<at::ScalarType>& dtypes);
  /// Adds no node if the type is right already.
  Wire cast(const Wire& wire, at::ScalarType dtype);

  /// The bytes of a model file. Throws if they are more than the format allows.
  std::string serialize(const std::string& name, const Metadata& metadata) const;

 private:
  Wire declare(uint32_t field, const Signature& signature, at::ScalarType dtype);
  std::string unused_name(const std::string& wanted);
  void add_node(const std::string& type, const Wires& inputs, const Attributes& attributes,
                const Wires& outputs);

  std::string encoded_;  ///< The fields of the GraphProto, but for its tensors.
  std::vector<Signature> inputs_;
  std::vector<Signature> outputs_;
  int64_t node_count_ = 0;
  std::set<std::string> names_;
  std::vector<std::pair<std::string, at::Tensor>> tensors_;
  std::map<std::string, Wire> constants_;  ///< Small ones by their contents, others by address.
  std::map<std::pair<std::string, at::ScalarType>, Wire> casts_;
};

}  // namespace toolkit::onnx
