#include "host/export/onnx_graph.hpp"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/tensor.h>
#include <protozero/pbf_writer.hpp>

#include "host/base/error.hpp"
#include "host/record/record.hpp"

namespace toolkit::onnx {
namespace {

using protozero::pbf_writer;

// Field numbers of the messages in onnx.proto.
namespace model_field {
enum : uint32_t { kIrVersion = 1, kProducer = 2, kGraph = 7, kOpsetImport = 8, kMetadata = 14 };
}
namespace graph_field {
enum : uint32_t { kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12 };
}
namespace node_field {
enum : uint32_t { kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5 };
}
namespace attribute_field {
enum : uint32_t { kName = 1, kFloat = 2, kInt = 3, kString = 4, kInts = 8, kType = 20 };
}
namespace tensor_field {
enum : uint32_t { kDims = 1, kType = 2, kName = 8, kRawData = 9 };
}
/// ValueInfoProto, and the messages within it.
namespace value_field {
enum : uint32_t { kName = 1, kType = 2, kTensor = 1, kElement = 1, kShape = 2, kDim = 1 };
enum : uint32_t { kDimValue = 1, kDimName = 2 };
}  // namespace value_field
constexpr uint32_t kOpsetVersionField = 2;
constexpr uint32_t kKeyField = 1;
constexpr uint32_t kValueField = 2;

enum AttributeType : int32_t { kFloatType = 1, kIntType = 2, kStringType = 3, kIntsType = 7 };

constexpr int64_t kIrVersion = 8;
/// Protocol buffers end at 2 GiB. The margin is for names and headers.
constexpr size_t kMostBytes = (size_t{1} << 31) - (size_t{1} << 24);
constexpr size_t kSmallBytes = 64;

int32_t element_type(at::ScalarType dtype) {
  static const std::map<at::ScalarType, int32_t> codes{
      {at::kFloat, 1}, {at::kByte, 2},    {at::kChar, 3},     {at::kUInt16, 4},
      {at::kShort, 5}, {at::kInt, 6},     {at::kLong, 7},     {at::kBool, 9},
      {at::kHalf, 10}, {at::kDouble, 11}, {at::kBFloat16, 16}};
  const auto found = codes.find(dtype);
  if (found == codes.end()) throw InputError("it uses the type {}", c10::toString(dtype));
  return found->second;
}

void write_value(pbf_writer& graph, uint32_t field, const Wire& wire,
                 const std::vector<Axis>& axes) {
  std::string dims;
  pbf_writer shape(dims);
  for (const Axis& axis : axes) {
    pbf_writer dim(shape, value_field::kDim);
    if (const auto* size = std::get_if<int64_t>(&axis)) {
      dim.add_int64(value_field::kDimValue, *size);
    } else {
      dim.add_string(value_field::kDimName, std::get<std::string>(axis));
    }
  }
  pbf_writer value(graph, field);
  value.add_string(value_field::kName, wire.name);
  pbf_writer type(value, value_field::kType);
  pbf_writer tensor(type, value_field::kTensor);
  tensor.add_int32(value_field::kElement, element_type(wire.dtype));
  // A nested writer would drop the empty shape of a scalar.
  tensor.add_message(value_field::kShape, dims);
}

void write_attribute(pbf_writer& node, const Attributes::value_type& named) {
  const auto& [name, value] = named;
  pbf_writer attribute(node, node_field::kAttribute);
  attribute.add_string(attribute_field::kName, name);
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    attribute.add_int64(attribute_field::kInt, *integer);
    attribute.add_enum(attribute_field::kType, kIntType);
  } else if (const auto* real = std::get_if<double>(&value)) {
    attribute.add_float(attribute_field::kFloat, static_cast<float>(*real));
    attribute.add_enum(attribute_field::kType, kFloatType);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    attribute.add_string(attribute_field::kString, *text);
    attribute.add_enum(attribute_field::kType, kStringType);
  } else {
    for (const int64_t item : std::get<Ints>(value))
      attribute.add_int64(attribute_field::kInts, item);
    attribute.add_enum(attribute_field::kType, kIntsType);
  }
}

std::string row_major_bytes(const at::Tensor& tensor) {
  return std::string(bytes_of(tensor.detach().contiguous()));
}

void write_tensor(pbf_writer& graph, const std::string& name, const at::Tensor& values) {
  pbf_writer tensor(graph, graph_field::kInitializer);
  for (const int64_t size : values.sizes()) tensor.add_int64(tensor_field::kDims, size);
  tensor.add_int32(tensor_field::kType, element_type(values.scalar_type()));
  tensor.add_string(tensor_field::kName, name);
  tensor.add_bytes(tensor_field::kRawData, row_major_bytes(values));
}

}  // namespace

Wire Graph::input(const std::string& name, at::ScalarType dtype, const std::vector<Axis>& axes) {
  return declare(graph_field::kInput, inputs_.emplace_back(unused_name(name), axes), dtype);
}

Wire Graph::output(const std::string& name, at::ScalarType dtype, const std::vector<Axis>& axes) {
  return declare(graph_field::kOutput, outputs_.emplace_back(unused_name(name), axes), dtype);
}

Wire Graph::declare(uint32_t field, const Signature& signature, at::ScalarType dtype) {
  Wire wire{signature.first, dtype};
  pbf_writer graph(encoded_);
  write_value(graph, field, wire, signature.second);
  return wire;
}

void Graph::connect(const Wire& from, const Wire& output) {
  add_node("Identity", {from}, {}, {output});
}

Wire Graph::constant(const at::Tensor& tensor, const std::string& name) {
  const std::string key = name.empty() && tensor.nbytes() <= kSmallBytes
                              ? c10::str(tensor.dtype(), tensor.sizes(), row_major_bytes(tensor))
                              : c10::str(static_cast<const void*>(tensor.unsafeGetTensorImpl()));
  const auto [entry, is_new] = constants_.try_emplace(key);
  if (is_new) {
    entry->second = {unused_name(name.empty() ? fmt::format("constant_{}", tensors_.size()) : name),
                     tensor.scalar_type()};
    tensors_.emplace_back(entry->second.name, tensor);
  }
  return entry->second;
}

Wire Graph::ints(const Ints& values) { return constant(at::tensor(at::IntArrayRef(values))); }

Wire Graph::number(const at::Scalar& value, at::ScalarType dtype) {
  return constant(at::scalar_tensor(value, dtype));
}

Wire Graph::node(const std::string& type, const Wires& inputs, const Attributes& attributes,
                 std::optional<at::ScalarType> dtype) {
  return node_of_many(type, inputs, attributes, {dtype.value_or(inputs.at(0).dtype)}).front();
}

Wires Graph::node_of_many(const std::string& type, const Wires& inputs,
                          const Attributes& attributes, const std::vector<at::ScalarType>& dtypes) {
  Wires outputs;
  for (const at::ScalarType dtype : dtypes)
    outputs.push_back({unused_name(fmt::format("{}_{}", type, node_count_)), dtype});
  add_node(type, inputs, attributes, outputs);
  return outputs;
}

Wire Graph::cast(const Wire& wire, at::ScalarType dtype) {
  if (wire.dtype == dtype) return wire;
  Wire& cast = casts_[{wire.name, dtype}];
  if (cast.name.empty()) cast = node("Cast", {wire}, {{"to", element_type(dtype)}}, dtype);
  return cast;
}

std::string Graph::serialize(const std::string& name, const Metadata& metadata) const {
  size_t size = encoded_.size();
  for (const auto& named : tensors_) size += named.second.nbytes();
  if (size > kMostBytes) throw InputError("its {} MiB are more than a file may hold", size >> 20);

  std::string graph_bytes = encoded_;
  pbf_writer graph(graph_bytes);
  graph.add_string(graph_field::kName, name);
  for (const auto& [tensor_name, tensor] : tensors_) write_tensor(graph, tensor_name, tensor);

  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(model_field::kIrVersion, kIrVersion);
  model.add_string(model_field::kProducer, "toolkit");
  pbf_writer(model, model_field::kOpsetImport).add_int64(kOpsetVersionField, kOpset);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, model_field::kMetadata);
    entry.add_string(kKeyField, key);
    entry.add_string(kValueField, value);
  }
  model.add_message(model_field::kGraph, graph_bytes);
  return bytes;
}

std::string Graph::unused_name(const std::string& wanted) {
  std::string name = wanted;
  for (int copy = 2; !names_.insert(name).second; ++copy) name = fmt::format("{}_{}", wanted, copy);
  return name;
}

void Graph::add_node(const std::string& type, const Wires& inputs, const Attributes& attributes,
                     const Wires& outputs) {
  pbf_writer graph(encoded_);
  pbf_writer node(graph, graph_field::kNode);
  for (const Wire& input : inputs) node.add_string(node_field::kInput, input.name);
  for (const Wire& output : outputs) node.add_string(node_field::kOutput, output.name);
  node.add_string(node_field::kName, fmt::format("{}_{}", type, node_count_++));
  node.add_string(node_field::kType, type);
  for (const auto& attribute : attributes) write_attribute(node, attribute);
}

}  // namespace toolkit::onnx
