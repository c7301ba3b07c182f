#include "host/graph/shapes.hpp"

#include <map>

#include <ATen/EmptyTensor.h>
#include <ATen/ops/zeros.h>

#include "host/plugin/arguments.hpp"

namespace toolkit {
namespace {

using torch::jit::Stack;

// Rules for common operations whose Meta kernels LibTorch keeps in Python. Each answers only for
// arguments that are plainly right, and leaves the others for LibTorch to judge.
using ShapeRule = std::optional<Value> (*)(const Stack& arguments);

std::optional<Value> like_input(const Stack& arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  if (!input.is_floating_point()) return std::nullopt;
  return Value{input.sizes().vec(), input.scalar_type()};
}

bool is_absent_or_per_channel(const c10::IValue& argument, const at::Tensor& input,
                              int64_t channels) {
  return argument.isNone() || (argument.toTensor().sizes() == at::IntArrayRef(channels) &&
                               argument.toTensor().dtype() == input.dtype());
}

/// For the norms, all of whose other tensors have a value for each channel.
std::optional<Value> like_normalized_input(const Stack& arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const auto suits = [&](const c10::IValue& argument) {
    return !argument.isTensor() || is_absent_or_per_channel(argument, input, input.size(1));
  };
  if (input.dim() < 2 || !std::all_of(arguments.begin() + 1, arguments.end(), suits))
    return std::nullopt;
  return like_input(arguments);
}

std::optional<Value> convolution_shape(const Stack& arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const at::Tensor& weight = arguments[1].toTensor();
  const bool transposed = arguments[6].toBool();
  const int64_t groups = arguments[8].toInt();
  if (input.dim() < 3 || weight.dim() != input.dim() || weight.dtype() != input.dtype() ||
      input.size(1) != (transposed ? weight.size(0) : weight.size(1) * groups)) {
    return std::nullopt;
  }
  Value result{{input.size(0), transposed ? weight.size(1) * groups : weight.size(0)},
               input.scalar_type()};
  if (!is_absent_or_per_channel(arguments[2], input, result.sizes[1])) return std::nullopt;
  for (const int list : {3, 4, 5, 7}) {
    if (std::ssize(arguments[list].toListRef()) != input.dim() - 2) return std::nullopt;
  }
  for (int64_t axis = 0; axis < input.dim() - 2; ++axis) {
    const auto of = [&](int list) { return arguments[list].toListRef()[axis].toInt(); };
    const int64_t stride = of(3);
    const int64_t reach = of(5) * (weight.size(axis + 2) - 1) + 1 - 2 * of(4);
    const int64_t size = input.size(axis + 2);
    if (stride < 1 || (!transposed && size < reach)) return std::nullopt;
    result.sizes.push_back(transposed ? (size - 1) * stride + reach + of(7)
                                      : (size - reach) / stride + 1);
    if (result.sizes.back() < 1) return std::nullopt;
  }
  return result;
}

std::optional<Value> grid_sampler_shape(const Stack& arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const at::Tensor& grid = arguments[1].toTensor();
  if (input.dim() < 4 || grid.dim() != input.dim() || grid.size(0) != input.size(0) ||
      grid.size(-1) != input.dim() - 2 || grid.dtype() != input.dtype()) {
    return std::nullopt;
  }
  Value result{{input.size(0), input.size(1)}, input.scalar_type()};
  result.sizes.insert(result.sizes.end(), grid.sizes().begin() + 1, grid.sizes().end() - 1);
  return result;
}

std::optional<Value> one_hot_shape(const Stack& arguments) {
  const at::Tensor& labels = arguments[0].toTensor();
  if (arguments[1].toInt() < 1 || labels.scalar_type() != at::kLong) return std::nullopt;
  Value result{labels.sizes().vec(), at::kLong};
  result.sizes.push_back(arguments[1].toInt());
  return result;
}

std::optional<Value> index_select_shape(const Stack& arguments) {
  const at::Tensor& table = arguments[0].toTensor();
  const at::Tensor& index = arguments[2].toTensor();
  if (table.dim() < 1 || index.dim() != 1 || index.scalar_type() != at::kLong) return std::nullopt;
  Value result{table.sizes().vec(), table.scalar_type()};
  result.sizes[at::maybe_wrap_dim(arguments[1].toInt(), table.dim())] = index.size(0);
  return result;
}

std::optional<Value> attention_shape(const Stack& arguments) {
  const at::Tensor& query = arguments[0].toTensor();
  const at::Tensor& key = arguments[1].toTensor();
  const at::Tensor& value = arguments[2].toTensor();
  const auto heads = [](const at::Tensor& x) { return x.sizes().slice(0, x.dim() - 2); };
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || heads(key) != heads(query) ||
      heads(value) != heads(query) || key.size(-1) != query.size(-1) ||
      value.size(-2) != key.size(-2))
    return std::nullopt;
  Value result{query.sizes().vec(), query.scalar_type()};
  result.sizes.back() = value.size(-1);
  return result;
}

std::optional<Value> like_layer_normalized_input(const Stack& arguments) {
  const at::Tensor& input = arguments[0].toTensor();
  const bool fits = input.dim() > 0 && arguments[1].toIntVector() == std::vector{input.size(-1)} &&
                    is_absent_or_per_channel(arguments[2], input, input.size(-1)) &&
                    is_absent_or_per_channel(arguments[3], input, input.size(-1));
  return fits ? like_input(arguments) : std::nullopt;
}

std::optional<Value> shape_by_rule(const c10::OperatorHandle& operation, const Stack& arguments) {
  static const std::map<std::string, ShapeRule> rules{
      {"aten::abs", like_input},
      {"aten::batch_norm", like_normalized_input},
      {"aten::convolution", convolution_shape},
      {"aten::flip", like_input},
      {"aten::grid_sampler", grid_sampler_shape},
      {"aten::group_norm", like_normalized_input},
      {"aten::hardswish", like_input},
      {"aten::hardtanh", like_input},
      {"aten::index_select", index_select_shape},
      {"aten::layer_norm", like_layer_normalized_input},
      {"aten::log_sigmoid", like_input},
      {"aten::one_hot", one_hot_shape},
      {"aten::relu", like_input},
      {"aten::scaled_dot_product_attention", attention_shape}};
  const auto found = rules.find(operation.operator_name().name);
  return found == rules.end() ? std::nullopt : found->second(arguments);
}

using Replace = at::Tensor (*)(const at::Tensor& argument);

/// Runs the operation with each tensor replaced.
Shapes shapes_by_running(const c10::OperatorHandle& operation, Stack stack, Replace replace) {
  for (c10::IValue& argument : stack) {
    if (argument.isTensor()) {
      argument = replace(argument.toTensor());
    } else if (argument.isTensorList()) {
      c10::List<at::Tensor> list;
      for (const c10::IValue& item : argument.toListRef()) list.push_back(replace(item.toTensor()));
      argument = list;
    }
  }
  operation.callBoxed(stack);
  Shapes shapes;
  for (const at::Tensor& result : to_tensors(stack)) {
    shapes.emplace_back();
    if (result.defined()) shapes.back() = Value{result.sizes().vec(), result.scalar_type()};
  }
  return shapes;
}

/// One of rank 0 stays, since it may be a plain number, which has less say in the result's type.
at::Tensor without_numbers(const at::Tensor& tensor) {
  return tensor.is_meta() || (tensor.dim() == 0 && tensor.is_cpu())
             ? tensor
             : symbolic_tensor(tensor.sizes(), tensor.scalar_type());
}

at::Tensor with_zeros(const at::Tensor& tensor) {
  return tensor.is_meta() ? at::zeros(tensor.sizes(), tensor.scalar_type()) : tensor.cpu();
}

at::Tensor with_ones_and_zeros(const at::Tensor& tensor) {
  at::Tensor made = with_zeros(tensor);
  if (tensor.is_meta()) made.view(-1).slice(0, 0, std::nullopt, 2).fill_(1);
  return made;
}

bool are_alike(const std::optional<Value>& a, const std::optional<Value>& b) {
  return a && b ? a->sizes == b->sizes : !a && !b;
}

bool gives_only_tensors(const c10::FunctionSchema& schema) {
  return std::ranges::all_of(schema.returns(), [](const c10::Argument& result) {
    return result.type()->isSubtypeOf(*c10::OptionalType::ofTensor()) ||
           result.type()->isSubtypeOf(*c10::ListType::ofTensors());
  });
}

}  // namespace

at::Tensor symbolic_tensor(at::IntArrayRef sizes, at::ScalarType dtype) {
  return at::Tensor(at::detail::empty_meta(sizes, dtype));
}

Shapes result_shapes(const c10::OperatorHandle& operation, const Stack& arguments) {
  if (std::optional<Value> result = shape_by_rule(operation, arguments)) return {std::move(result)};
  if (!gives_only_tensors(operation.schema()))
    throw Unrecordable("it gives a plain number that depends on the input");
  if (!operation.hasTag(at::Tag::dynamic_output_shape)) {
    try {
      return shapes_by_running(operation, arguments, without_numbers);
    } catch (const c10::Error&) {
      // Not every operation whose shapes follow its numbers is tagged, so two sets are tried.
      Shapes shapes = shapes_by_running(operation, arguments, with_zeros);
      if (std::ranges::equal(shapes, shapes_by_running(operation, arguments, with_ones_and_zeros),
                             are_alike)) {
        return shapes;
      }
    }
  }
  throw Unrecordable("the shape of its result depends on the input's numbers");
}

}  // namespace toolkit
