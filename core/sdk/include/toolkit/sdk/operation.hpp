// Calls any ATen operation:
//     static const tk::Operation gelu("aten::gelu");
//     Tensor y = gelu(x, "tanh");
#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <vector>

#include "toolkit/sdk/tensor.hpp"

namespace tk {

/// An argument that takes the schema's default.
struct Default {};
/// A ScalarType argument.
struct DType {
  tk_dtype value;
};

namespace detail {

/// One tagged argument, and the list of handles that it may point into.
struct Argument {
  explicit Argument(Default) {}
  explicit Argument(std::nullopt_t) : raw{TK_ARG_NONE, 0, {}} {}
  explicit Argument(bool value) : raw{TK_ARG_BOOL, 0, {.integer = value ? 1 : 0}} {}
  explicit Argument(std::integral auto value)
      : raw{TK_ARG_INT, 0, {.integer = static_cast<int64_t>(value)}} {}
  explicit Argument(std::floating_point auto value) : raw{TK_ARG_FLOAT, 0, {.real = value}} {}
  explicit Argument(const char* value) : raw{TK_ARG_STRING, 0, {.string = value}} {}
  explicit Argument(DType dtype) : raw{TK_ARG_DTYPE, 0, {.integer = dtype.value}} {}
  explicit Argument(const Tensor& tensor) : raw{TK_ARG_TENSOR, 0, {.tensor = tensor.handle()}} {}
  explicit Argument(const std::vector<int64_t>& list)
      : raw{TK_ARG_INTS, static_cast<uint32_t>(list.size()), {.integers = list.data()}} {}
  explicit Argument(const std::vector<double>& list)
      : raw{TK_ARG_FLOATS, static_cast<uint32_t>(list.size()), {.reals = list.data()}} {}
  explicit Argument(const std::vector<Tensor>& list) {
    for (const Tensor& tensor : list) handles.push_back(tensor.handle());
    raw = {TK_ARG_TENSORS, static_cast<uint32_t>(list.size()), {.tensors = handles.data()}};
  }
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;

  tk_argument raw{};
  std::vector<tk_tensor*> handles;
};

}  // namespace detail

class Operation {
 public:
  explicit Operation(const char* name) {
    check(host().operation->resolve(context(), name, &operation_));
  }

  /// For an operation with one result.
  template <class... Arguments>
  Tensor operator()(const Arguments&... arguments) const {
    tk_tensor* result = nullptr;
    invoke({&result, 1}, detail::Argument(arguments)...);
    return Tensor::adopt(result);
  }

  /// For an operation with at most `capacity` results.
  template <class... Arguments>
  std::vector<Tensor> results(size_t capacity, const Arguments&... arguments) const {
    std::vector<tk_tensor*> handles(capacity);
    std::vector<Tensor> tensors(capacity);
    tensors.resize(invoke(handles, detail::Argument(arguments)...));
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = Tensor::adopt(handles[i]);
    return tensors;
  }

 private:
  template <class... Arguments>
  size_t invoke(std::span<tk_tensor*> results, const Arguments&... arguments) const {
    const std::array<tk_argument, sizeof...(arguments)> raw{arguments.raw...};
    size_t count = 0;
    check(host().operation->call(context(), operation_, raw.data(), raw.size(), results.data(),
                                 results.size(), &count));
    return count;
  }

  const tk_operation* operation_ = nullptr;
};

}  // namespace tk
