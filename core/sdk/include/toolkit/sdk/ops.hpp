// The promised operations, under PyTorch's names. For any other, see operation.hpp.
#pragma once

#include <concepts>
#include <vector>

#include "toolkit/sdk/operation.hpp"

namespace tk {
namespace detail {

template <size_t N>
struct OperationName {
  constexpr OperationName(const char (&name)[N]) { std::copy_n(name, N, text.data()); }
  std::array<char, N> text{};
};

/// Calls the operation `Name`, which is resolved on first use.
template <OperationName Name, class... Arguments>
Tensor call(const Arguments&... arguments) {
  static const Operation operation(Name.text.data());
  return operation(arguments...);
}

}  // namespace detail

template <class T>
concept Operand = std::same_as<T, Tensor> || std::is_arithmetic_v<T>;

// Element-wise

template <Operand T>
Tensor operator+(const Tensor& a, const T& b) {
  return detail::call<"aten::add.Tensor">(a, b);
}
template <Operand T>
Tensor operator-(const Tensor& a, const T& b) {
  return detail::call<"aten::sub.Tensor">(a, b);
}
template <Operand T>
Tensor operator*(const Tensor& a, const T& b) {
  return detail::call<"aten::mul.Tensor">(a, b);
}
template <Operand T>
Tensor operator/(const Tensor& a, const T& b) {
  return detail::call<"aten::div.Tensor">(a, b);
}
inline Tensor operator+(double a, const Tensor& b) { return b + a; }
inline Tensor operator*(double a, const Tensor& b) { return b * a; }
inline Tensor operator-(double a, const Tensor& b) {
  return detail::call<"aten::rsub.Scalar">(b, a);
}
inline Tensor operator-(const Tensor& x) { return detail::call<"aten::neg">(x); }
inline Tensor operator>(const Tensor& a, double b) { return detail::call<"aten::gt.Scalar">(a, b); }
inline Tensor operator<(const Tensor& a, double b) { return detail::call<"aten::lt.Scalar">(a, b); }
inline Tensor eq(const Tensor& a, const Tensor& b) { return detail::call<"aten::eq.Tensor">(a, b); }
inline Tensor abs(const Tensor& x) { return detail::call<"aten::abs">(x); }
inline Tensor exp(const Tensor& x) { return detail::call<"aten::exp">(x); }
inline Tensor log(const Tensor& x) { return detail::call<"aten::log">(x); }
inline Tensor sqrt(const Tensor& x) { return detail::call<"aten::sqrt">(x); }
inline Tensor sin(const Tensor& x) { return detail::call<"aten::sin">(x); }
inline Tensor cos(const Tensor& x) { return detail::call<"aten::cos">(x); }
inline Tensor relu(const Tensor& x) { return detail::call<"aten::relu">(x); }
inline Tensor leaky_relu(const Tensor& x, double slope = 0.01) {
  return detail::call<"aten::leaky_relu">(x, slope);
}
inline Tensor gelu(const Tensor& x) { return detail::call<"aten::gelu">(x); }
inline Tensor silu(const Tensor& x) { return detail::call<"aten::silu">(x); }
inline Tensor tanh(const Tensor& x) { return detail::call<"aten::tanh">(x); }
inline Tensor sigmoid(const Tensor& x) { return detail::call<"aten::sigmoid">(x); }
inline Tensor log_sigmoid(const Tensor& x) { return detail::call<"aten::log_sigmoid">(x); }
inline Tensor relu6(const Tensor& x) { return detail::call<"aten::hardtanh">(x, 0, 6); }
inline Tensor pow(const Tensor& x, double exponent) {
  return detail::call<"aten::pow.Tensor_Scalar">(x, exponent);
}
inline Tensor clamp(const Tensor& x, double low, double high) {
  return detail::call<"aten::clamp">(x, low, high);
}
inline Tensor maximum(const Tensor& a, const Tensor& b) {
  return detail::call<"aten::maximum">(a, b);
}
inline Tensor minimum(const Tensor& a, const Tensor& b) {
  return detail::call<"aten::minimum">(a, b);
}
inline Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b) {
  return detail::call<"aten::where.self">(condition, a, b);
}
inline Tensor to(const Tensor& x, tk_dtype dtype) {
  return detail::call<"aten::to.dtype">(x, DType{dtype});
}
inline Tensor detach(const Tensor& x) { return detail::call<"aten::detach">(x); }

// Shapes

inline Tensor reshape(const Tensor& x, const Shape& shape) {
  return detail::call<"aten::reshape">(x, shape);
}
inline Tensor permute(const Tensor& x, const Shape& dimensions) {
  return detail::call<"aten::permute">(x, dimensions);
}
inline Tensor flatten(const Tensor& x, int64_t first = 0, int64_t last = -1) {
  return detail::call<"aten::flatten.using_ints">(x, first, last);
}
inline Tensor transpose(const Tensor& x, int64_t a, int64_t b) {
  return detail::call<"aten::transpose.int">(x, a, b);
}
/// A size of -1 stays as it is.
inline Tensor expand(const Tensor& x, const Shape& shape) {
  return detail::call<"aten::expand">(x, shape);
}
inline Tensor select(const Tensor& x, int64_t dimension, int64_t index) {
  return detail::call<"aten::select.int">(x, dimension, index);
}
inline Tensor squeeze(const Tensor& x, int64_t dimension) {
  return detail::call<"aten::squeeze.dim">(x, dimension);
}
inline Tensor unsqueeze(const Tensor& x, int64_t dimension) {
  return detail::call<"aten::unsqueeze">(x, dimension);
}
inline Tensor slice(const Tensor& x, int64_t dimension, int64_t start, int64_t end) {
  return detail::call<"aten::slice.Tensor">(x, dimension, start, end);
}
inline Tensor index_select(const Tensor& x, int64_t dimension, const Tensor& index) {
  return detail::call<"aten::index_select">(x, dimension, index);
}
inline Tensor flip(const Tensor& x, const Shape& dimensions) {
  return detail::call<"aten::flip">(x, dimensions);
}
inline Tensor cat(const std::vector<Tensor>& tensors, int64_t dimension) {
  return detail::call<"aten::cat">(tensors, dimension);
}
inline Tensor stack(const std::vector<Tensor>& tensors, int64_t dimension) {
  return detail::call<"aten::stack">(tensors, dimension);
}
inline std::vector<Tensor> chunk(const Tensor& x, size_t chunks, int64_t dimension) {
  static const Operation operation("aten::chunk");
  return operation.results(chunks, x, chunks, dimension);
}
/// Cells of `value` before and after each dimension, starting from the last.
inline Tensor pad(const Tensor& x, const Shape& amounts, double value = 0) {
  return detail::call<"aten::constant_pad_nd">(x, amounts, value);
}

// Reductions; without dimensions, over all

inline Tensor sum(const Tensor& x, const Shape& dimensions = {}) {
  return detail::call<"aten::sum.dim_IntList">(x, dimensions);
}
inline Tensor mean(const Tensor& x, const Shape& dimensions = {}) {
  return detail::call<"aten::mean.dim">(x, dimensions);
}
inline Tensor amax(const Tensor& x, const Shape& dimensions = {}) {
  return detail::call<"aten::amax">(x, dimensions);
}
inline Tensor cumsum(const Tensor& x, int64_t dimension) {
  return detail::call<"aten::cumsum">(x, dimension);
}
inline Tensor softmax(const Tensor& x, int64_t dimension) {
  return detail::call<"aten::softmax.int">(x, dimension);
}
inline Tensor log_softmax(const Tensor& x, int64_t dimension) {
  return detail::call<"aten::log_softmax.int">(x, dimension);
}
/// The first index of the largest value.
inline Tensor argmax(const Tensor& x, int64_t dimension, bool keep_dimension = false) {
  return detail::call<"aten::argmax">(x, dimension, keep_dimension);
}

// Networks and losses

inline Tensor matmul(const Tensor& a, const Tensor& b) {
  return detail::call<"aten::matmul">(a, b);
}
inline Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {}) {
  return detail::call<"aten::linear">(x, weight, bias);
}
/// For a query [..., N, C], a key [..., M, C] and a value [..., M, D], gives [..., N, D]. A `mask`
/// [..., N, M] is added to the logits or, if it is boolean, is true where attention is allowed.
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value, const Tensor& mask = {}) {
  return detail::call<"aten::scaled_dot_product_attention">(query, key, value, mask);
}
/// Each query's weighted sum of samples of several maps; core/abi/operations.txt has the shapes.
inline Tensor deformable_attention(const Tensor& value, const Tensor& locations,
                                   const Tensor& weights, const Shape& sizes, const Shape& points) {
  return detail::call<"toolkit::deformable_attention">(value, locations, weights, sizes, points);
}

struct PoolOptions {
  int64_t kernel = 2;
  int64_t stride = kernel;
  Shape padding{0, 0};
  bool ceil_mode = false;
  bool count_padding = true;  ///< For averages.
};
inline Tensor max_pool2d(const Tensor& x, const PoolOptions& pool) {
  return detail::call<"aten::max_pool2d">(x, pool.kernel, pool.stride, pool.padding, 1,
                                          pool.ceil_mode);
}
inline Tensor avg_pool2d(const Tensor& x, const PoolOptions& pool) {
  return detail::call<"aten::avg_pool2d">(x, pool.kernel, pool.stride, pool.padding, pool.ceil_mode,
                                          pool.count_padding);
}
inline Tensor upsample_bilinear2d(const Tensor& x, const Shape& size, bool align_corners) {
  return detail::call<"aten::upsample_bilinear2d">(x, size, align_corners);
}
inline Tensor upsample_nearest2d(const Tensor& x, const Shape& size) {
  return detail::call<"aten::upsample_nearest2d">(x, size);
}
inline Tensor pixel_shuffle(const Tensor& x, int64_t factor) {
  return detail::call<"aten::pixel_shuffle">(x, factor);
}
inline Tensor pixel_unshuffle(const Tensor& x, int64_t factor) {
  return detail::call<"aten::pixel_unshuffle">(x, factor);
}
/// Bilinear, with zeros outside; -1 and 1 are the outer edges of the outer pixels.
inline Tensor grid_sample(const Tensor& x, const Tensor& grid) {
  return detail::call<"aten::grid_sampler">(x, grid, 0, 0, false);
}
/// With a stride of 1.
inline Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                     int64_t padding = 0) {
  return detail::call<"aten::convolution">(x, weight, bias, Shape{1, 1}, Shape{padding, padding},
                                           Shape{1, 1}, false, Shape{0, 0}, 1);
}
inline Tensor one_hot(const Tensor& labels, int64_t classes) {
  return detail::call<"aten::one_hot">(labels, classes);
}
/// Per element, without a reduction.
inline Tensor smooth_l1(const Tensor& x, const Tensor& target, double beta) {
  return detail::call<"aten::smooth_l1_loss">(x, target, 0, beta);
}

/// For an image that is about to be shrunk: itself or, where that saves decoding it all, a smaller
/// one of at least that height and width.
inline Tensor draft(const Tensor& image, const Shape& least_size) {
  return detail::call<"toolkit::draft">(image, least_size);
}

// Decoding, without reading numbers

inline Tensor sign(const Tensor& x) { return detail::call<"aten::sign">(x); }
/// Rounded down.
inline Tensor floor_divide(const Tensor& x, int64_t divisor) {
  return detail::call<"aten::div.Tensor_mode">(x, divisor, "floor");
}
inline Tensor gather(const Tensor& x, int64_t dimension, const Tensor& index) {
  return detail::call<"aten::gather">(x, dimension, index);
}
/// The largest values, in order, and their indices.
inline std::vector<Tensor> topk(const Tensor& x, int64_t count, int64_t dimension) {
  static const Operation operation("aten::topk");
  return operation.results(2, x, count, dimension);
}

struct SuppressOptions {
  double score_threshold;
  double iou_threshold;
  int64_t most_per_class;
};
/// Greedy non-maximum suppression within each class. For boxes [B, N, 4] and scores [B, N, C],
/// whether each score is kept.
inline Tensor suppress(const Tensor& boxes, const Tensor& scores, const SuppressOptions& options) {
  return detail::call<"toolkit::suppress">(boxes, scores, options.score_threshold,
                                           options.iou_threshold, options.most_per_class);
}

// Tensor's methods

inline Tensor Tensor::to(tk_dtype dtype) const { return tk::to(*this, dtype); }
inline Tensor Tensor::detach() const { return tk::detach(*this); }
inline Tensor Tensor::reshape(const Shape& shape) const { return tk::reshape(*this, shape); }
inline Tensor Tensor::flatten(int64_t first, int64_t last) const {
  return tk::flatten(*this, first, last);
}
inline Tensor Tensor::permute(const Shape& dimensions) const {
  return tk::permute(*this, dimensions);
}
inline Tensor Tensor::transpose(int64_t a, int64_t b) const { return tk::transpose(*this, a, b); }
inline Tensor Tensor::squeeze(int64_t dimension) const { return tk::squeeze(*this, dimension); }
inline Tensor Tensor::unsqueeze(int64_t dimension) const { return tk::unsqueeze(*this, dimension); }
inline Tensor Tensor::expand(const Shape& shape) const { return tk::expand(*this, shape); }
inline Tensor Tensor::flip(const Shape& dimensions) const { return tk::flip(*this, dimensions); }
inline Tensor Tensor::slice(int64_t dimension, int64_t start, int64_t end) const {
  return tk::slice(*this, dimension, start, end);
}
inline Tensor Tensor::select(int64_t dimension, int64_t index) const {
  return tk::select(*this, dimension, index);
}
inline Tensor Tensor::gather(int64_t dimension, const Tensor& index) const {
  return tk::gather(*this, dimension, index);
}
inline std::vector<Tensor> Tensor::chunk(size_t chunks, int64_t dimension) const {
  return tk::chunk(*this, chunks, dimension);
}
inline std::vector<Tensor> Tensor::topk(int64_t count, int64_t dimension) const {
  return tk::topk(*this, count, dimension);
}
inline Tensor Tensor::matmul(const Tensor& other) const { return tk::matmul(*this, other); }
inline Tensor Tensor::sum(const Shape& dimensions) const { return tk::sum(*this, dimensions); }
inline Tensor Tensor::mean(const Shape& dimensions) const { return tk::mean(*this, dimensions); }
inline Tensor Tensor::softmax(int64_t dimension) const { return tk::softmax(*this, dimension); }
inline Tensor Tensor::sigmoid() const { return tk::sigmoid(*this); }

}  // namespace tk
