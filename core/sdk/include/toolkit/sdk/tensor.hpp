#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "toolkit/sdk/context.hpp"
#include "toolkit/sdk/element.hpp"

namespace tk {

using Shape = std::vector<int64_t>;

template <class T>
class Values;

/// A shared reference to an immutable tensor of the host's, or to none.
class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor& other) : handle_(other.handle_) {
    if (handle_ != nullptr) host().tensor->retain(handle_);
  }
  Tensor(Tensor&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Tensor& operator=(Tensor other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() {
    if (handle_ != nullptr) host().tensor->release(handle_);
  }

  static Tensor adopt(tk_tensor* owned) {
    Tensor tensor;
    tensor.handle_ = owned;
    return tensor;
  }
  static Tensor share(tk_tensor* borrowed) {
    host().tensor->retain(borrowed);
    return adopt(borrowed);
  }

  /// Zeros, to be filled in before the tensor is used.
  template <Element T>
  static Values<T> create(const Shape& shape);

  /// A copy of `values`; without a shape, of rank 1.
  template <Element T>
  static Tensor from(const std::vector<T>& values, const Shape& shape);
  template <Element T>
  static Tensor from(const std::vector<T>& values) {
    return from(values, {std::ssize(values)});
  }

  /// The values as `T`, in row-major order.
  template <Element T>
  Values<const T> values() const;

  explicit operator bool() const { return handle_ != nullptr; }
  tk_tensor* handle() const { return handle_; }

  tk_dtype dtype() const { return host().tensor->dtype(defined()); }
  int64_t rank() const { return static_cast<int64_t>(host().tensor->rank(defined())); }
  Shape shape() const {
    const std::span<const int64_t> all = sizes();
    return {all.begin(), all.end()};
  }
  /// A negative `dimension` counts from the end.
  int64_t size(int64_t dimension) const {
    const int64_t index = dimension < 0 ? dimension + rank() : dimension;
    if (index < 0 || index >= rank()) {
      throw Error(TK_FAILED, concat("a tensor of rank ", rank(), " has no dimension ", dimension));
    }
    return host().tensor->shape(handle_)[index];
  }
  int64_t numel() const {
    int64_t count = 1;
    for (const int64_t size : sizes()) count *= size;
    return count;
  }

  // The functions of ops.hpp that PyTorch writes as methods: x.transpose(1, 2).reshape({b, -1}).
  Tensor to(tk_dtype dtype) const;
  Tensor detach() const;
  Tensor reshape(const Shape& shape) const;
  Tensor flatten(int64_t first = 0, int64_t last = -1) const;
  Tensor permute(const Shape& dimensions) const;
  Tensor transpose(int64_t a, int64_t b) const;
  Tensor squeeze(int64_t dimension) const;
  Tensor unsqueeze(int64_t dimension) const;
  Tensor expand(const Shape& shape) const;
  Tensor flip(const Shape& dimensions) const;
  Tensor slice(int64_t dimension, int64_t start, int64_t end) const;
  Tensor select(int64_t dimension, int64_t index) const;
  Tensor gather(int64_t dimension, const Tensor& index) const;
  std::vector<Tensor> chunk(size_t chunks, int64_t dimension) const;
  std::vector<Tensor> topk(int64_t count, int64_t dimension) const;
  Tensor matmul(const Tensor& other) const;
  Tensor sum(const Shape& dimensions = {}) const;
  Tensor mean(const Shape& dimensions = {}) const;
  Tensor softmax(int64_t dimension) const;
  Tensor sigmoid() const;

 private:
  std::span<const int64_t> sizes() const {
    return {host().tensor->shape(defined()), host().tensor->rank(defined())};
  }
  tk_tensor* defined() const {
    if (handle_ == nullptr) throw Error(TK_FAILED, "an empty Tensor was used");
    return handle_;
  }

  tk_tensor* handle_ = nullptr;
};

/// A tensor's elements in memory, which this keeps alive.
template <class T>
class Values : public std::span<T> {
 public:
  Values(Tensor tensor, T* data)
      : std::span<T>(data, static_cast<size_t>(tensor.numel())), tensor_(std::move(tensor)) {}
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

template <Element T>
Values<T> Tensor::create(const Shape& shape) {
  tk_tensor* tensor = nullptr;
  void* data = nullptr;
  check(
      host().tensor->create(context(), dtype_of<T>(), shape.data(), shape.size(), &tensor, &data));
  return {adopt(tensor), static_cast<T*>(data)};
}

template <Element T>
Tensor Tensor::from(const std::vector<T>& values, const Shape& shape) {
  const Values<T> made = create<T>(shape);
  if (made.size() != values.size()) {
    throw Error(TK_FAILED,
                concat(values.size(), " values were given for a tensor of ", made.size()));
  }
  std::copy(values.begin(), values.end(), made.begin());
  return made.tensor();
}

template <Element T>
Values<const T> Tensor::values() const {
  tk_tensor* mapped = nullptr;
  const void* data = nullptr;
  check(host().tensor->map(context(), defined(), dtype_of<T>(), &mapped, &data));
  return {adopt(mapped), static_cast<const T*>(data)};
}

}  // namespace tk
