#include "host/plugin/arguments.hpp"

#include <array>
#include <optional>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ScalarOps.h>

#include "host/ops/constants.hpp"
#include "host/ops/deferred.hpp"
#include "host/ops/randomness.hpp"
#include "host/plugin/session.hpp"
#include "host/plugin/tensors.hpp"

namespace toolkit {
namespace {

using c10::IValue;
using c10::TypeKind;
using Converted = std::optional<IValue>;

constexpr std::array kKindNames{
    "nothing",          "none",    "a bool",   "an integer",         "a float",
    "a string",         "a dtype", "a tensor", "a list of integers", "a list of floats",
    "a list of tensors"};

const c10::Type& without_optional(const c10::Type& type) {
  return type.kind() == TypeKind::OptionalType ? *type.containedType(0) : type;
}

std::optional<at::Scalar> to_scalar(const tk_argument& given) {
  if (given.kind == TK_ARG_BOOL) return given.value.integer != 0;
  if (given.kind == TK_ARG_INT) return given.value.integer;
  if (given.kind == TK_ARG_FLOAT) return given.value.real;
  return std::nullopt;
}

Converted to_tensor_list(const c10::Type& element, const tk_argument& given) {
  if (given.kind != TK_ARG_TENSORS) return std::nullopt;
  const std::span handles(given.value.tensors, given.count);
  if (element.kind() == TypeKind::TensorType) {
    c10::List<at::Tensor> list;
    for (tk_tensor* handle : handles) list.push_back(from_handle(handle));
    return list;
  }
  c10::List<std::optional<at::Tensor>> list;
  for (tk_tensor* handle : handles) {
    list.push_back(handle != nullptr ? std::optional(from_handle(handle)) : std::nullopt);
  }
  return list;
}

Converted to_list(const c10::Argument& declared, const c10::Type& element,
                  const tk_argument& given) {
  switch (without_optional(element).kind()) {
    case TypeKind::TensorType:
      return to_tensor_list(element, given);
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      if (given.kind == TK_ARG_INTS) return at::IntArrayRef(given.value.integers, given.count);
      if (const auto length = declared.N(); length && given.kind == TK_ARG_INT) {
        return std::vector<int64_t>(*length, given.value.integer);
      }
      return std::nullopt;
    case TypeKind::FloatType:
      if (given.kind != TK_ARG_FLOATS) return std::nullopt;
      return at::ArrayRef<double>(given.value.reals, given.count);
    case TypeKind::BoolType: {
      if (given.kind != TK_ARG_INTS) return std::nullopt;
      c10::List<bool> list;
      for (const int64_t flag : std::span(given.value.integers, given.count))
        list.push_back(flag != 0);
      return list;
    }
    default:
      return std::nullopt;
  }
}

Converted convert(const c10::Argument& declared, const c10::Type& type, const tk_argument& given) {
  const std::optional<at::Scalar> number = to_scalar(given);
  switch (type.kind()) {
    case TypeKind::TensorType:
      if (given.kind == TK_ARG_TENSOR) return from_handle_as_is(given.value.tensor);
      return number ? Converted(at::native::wrapped_scalar_tensor(*number)) : std::nullopt;
    case TypeKind::NumberType:
      return number ? Converted(*number) : std::nullopt;
    case TypeKind::FloatType:
      return number ? Converted(number->toDouble()) : std::nullopt;
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      return given.kind == TK_ARG_INT ? Converted(given.value.integer) : std::nullopt;
    case TypeKind::BoolType:
      return given.kind == TK_ARG_BOOL ? Converted(given.value.integer != 0) : std::nullopt;
    case TypeKind::StringType:
      return given.kind == TK_ARG_STRING ? Converted(given.value.string) : std::nullopt;
    case TypeKind::ScalarTypeType:
      if (given.kind != TK_ARG_DTYPE) return std::nullopt;
      return to_scalar_type(static_cast<tk_dtype>(given.value.integer));
    case TypeKind::ListType:
      return to_list(declared, *type.containedType(0), given);
    default:
      return std::nullopt;
  }
}

IValue to_value(Call& call, const c10::Argument& declared, const tk_argument& given) {
  if (given.kind < 0 || given.kind >= std::ssize(kKindNames)) {
    throw Failure("argument '{}' has the unknown kind {}", declared.name(), given.kind);
  }
  const c10::Type& type = without_optional(*declared.real_type());
  const bool none =
      given.kind == TK_ARG_NONE || (given.kind == TK_ARG_TENSOR && given.value.tensor == nullptr);
  if (none || given.kind == TK_ARG_DEFAULT) {
    if (type.kind() == TypeKind::GeneratorType) {
      return at::detail::createCPUGenerator(call.random_bits());
    }
    if (const auto& fallback = declared.default_value(); fallback && !none) return *fallback;
    if (declared.type()->kind() == TypeKind::OptionalType) return {};
  } else if (Converted value = convert(declared, type, given)) {
    return std::move(*value);
  }
  throw Failure("argument '{}' must be {}, but {} was given", declared.name(),
                declared.real_type()->str(), none ? "none" : kKindNames.at(given.kind));
}

void flatten(const IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor()) {
    tensors.push_back(value.toTensor());
  } else if (value.isNone()) {
    tensors.emplace_back();
  } else if (value.isScalar()) {
    tensors.push_back(c10::scalar_to_tensor(value.toScalar()));
  } else if (value.isList()) {
    for (const IValue& item : value.toListRef()) flatten(item, tensors);
  } else {
    throw Failure("its result, a {}, cannot cross the plugin ABI", value.tagKind());
  }
}

std::optional<at::Device> accelerator_of(c10::ArrayRef<IValue> values) {
  for (const IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined() && !value.toTensor().is_cpu() &&
        !value.toTensor().is_meta())
      return value.toTensor().device();
    if (!value.isTensorList()) continue;
    if (const auto device = accelerator_of(value.toListRef())) return device;
  }
  return std::nullopt;
}

}  // namespace

at::Device device_among(const torch::jit::Stack& arguments) {
  return accelerator_of(arguments).value_or(at::kCPU);
}

torch::jit::Stack to_stack(Call& call, const c10::FunctionSchema& schema,
                           std::span<const tk_argument> arguments) {
  const std::vector<c10::Argument>& declared = schema.arguments();
  if (arguments.size() > declared.size()) {
    throw Failure("it takes {} arguments, but {} were given", declared.size(), arguments.size());
  }
  torch::jit::Stack stack;
  stack.reserve(declared.size());
  for (size_t i = 0; i < declared.size(); ++i) {
    stack.push_back(
        to_value(call, declared[i], i < arguments.size() ? arguments[i] : tk_argument{}));
  }
  return stack;
}

bool is_constant(const at::Tensor& argument) {
  return argument.is_cpu() && !argument.unsafeGetTensorImpl()->is_wrapped_number();
}

void replace_tensors(IValue& value, c10::function_ref<at::Tensor(const at::Tensor&)> replace) {
  if (value.isTensor() && value.toTensor().defined()) value = replace(value.toTensor());
  if (!value.isTensorList() && !value.isOptionalTensorList()) return;
  const c10::impl::GenericList list = value.toList().copy();
  for (size_t i = 0; i < list.size(); ++i) {
    IValue item = list.get(i);
    replace_tensors(item, replace);
    list.set(i, std::move(item));
  }
  value = list;
}

void move_to_one_device(Call& call, const c10::FunctionSchema& schema, torch::jit::Stack& stack) {
  const at::Device device = device_among(stack);
  if (device.is_cpu()) return;
  for (IValue& value : stack) {
    if (value.isGenerator()) value = seeded_generator(device, value.toGenerator().current_seed());
    replace_tensors(value, [&](const at::Tensor& tensor) {
      if (!is_constant(tensor)) return tensor;
      // A shared copy must not be written to, now or later through a view.
      if (schema.hasAnyAliasInfo() || tensor.requires_grad())
        return materialized(tensor).to(tensor.options().device(device), /*non_blocking=*/true);
      return call.session.constants().get(materialized(tensor), device);
    });
  }
}

std::vector<at::Tensor> to_tensors(const torch::jit::Stack& results) {
  std::vector<at::Tensor> tensors;
  for (const IValue& result : results) flatten(result, tensors);
  return tensors;
}

bool takes_generator(const c10::FunctionSchema& schema) {
  return std::ranges::any_of(schema.arguments(), [](const c10::Argument& argument) {
    return without_optional(*argument.real_type()).kind() == TypeKind::GeneratorType;
  });
}

}  // namespace toolkit
