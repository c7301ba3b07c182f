// Layers. Each only declares its tensors, under PyTorch's names and with its default
// initialisation, and calls ATen.
#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "toolkit/sdk/ops.hpp"
#include "toolkit/sdk/scope.hpp"

namespace tk::nn {

/// Any layer, function or lambda of one tensor.
using Layer = std::function<Tensor(const Tensor&)>;

/// Layers in turn. Without any, it is the identity.
class Sequential {
 public:
  Sequential() = default;
  Sequential(std::initializer_list<Layer> layers) : layers_(layers) {}

  void push_back(Layer layer) { layers_.push_back(std::move(layer)); }

  Tensor operator()(Tensor x) const {
    for (const Layer& layer : layers_) x = layer(x);
    return x;
  }

 private:
  std::vector<Layer> layers_;
};

/// A size for each spatial axis, or one for all.
class Sizes {
 public:
  Sizes(int64_t all) : sizes_{all} {}
  Sizes(int64_t height, int64_t width) : sizes_{height, width} {}
  Sizes(int64_t depth, int64_t height, int64_t width) : sizes_{depth, height, width} {}

  Shape over(size_t axes) const { return sizes_.size() == 1 ? Shape(axes, sizes_[0]) : sizes_; }

 private:
  Shape sizes_;
};

/// PyTorch's default for convolutions and linear layers.
inline Init fan_in_uniform(int64_t fan_in) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan_in));
  return Init::uniform(-bound, bound);
}

inline Init xavier_uniform(int64_t fan_in, int64_t fan_out) {
  const double bound = std::sqrt(6 / static_cast<double>(fan_in + fan_out));
  return Init::uniform(-bound, bound);
}

struct ConvOptions {
  Sizes kernel = 1;
  Sizes stride = 1;
  std::optional<Sizes> padding{};  ///< By default, what keeps the size at stride 1.
  Sizes dilation = 1;
  int64_t groups = 1;
  bool bias = false;  ///< Unlike PyTorch's, since a norm mostly follows.
  size_t axes = 2;
  bool transposed = false;
  std::optional<Init> weight_init{};
  std::optional<Init> bias_init{};
  /// With a stride, pad an odd kernel as TensorFlow's "same": just enough, any odd cell last.
  bool same_padding = false;
};

class Conv {
 public:
  Conv(const Scope& scope, int64_t in, int64_t out, const ConvOptions& options = {})
      : stride_(options.stride.over(options.axes)),
        dilation_(options.dilation.over(options.axes)),
        groups_(options.groups),
        transposed_(options.transposed) {
    const Shape kernel = options.kernel.over(options.axes);
    Shape shape = transposed_ ? Shape{in, out / groups_} : Shape{out, in / groups_};
    int64_t fan_in = shape[1];
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      shape.push_back(kernel[axis]);
      fan_in *= kernel[axis];
      padding_.push_back(dilation_.at(axis) * (kernel[axis] - 1) / 2);
    }
    if (options.padding) padding_ = options.padding->over(options.axes);
    if (options.same_padding && std::ranges::max(stride_) > 1 && std::ranges::max(padding_) > 0)
      margins_ = std::exchange(padding_, Shape(options.axes, 0));
    weight_ = scope.declare("weight", shape, options.weight_init.value_or(fan_in_uniform(fan_in)));
    if (options.bias) {
      bias_ = scope.declare("bias", {out}, options.bias_init.value_or(fan_in_uniform(fan_in)));
    }
  }

  Tensor operator()(const Tensor& x) const {
    return detail::call<"aten::convolution">(padded(x), *weight_, *bias_, stride_, padding_,
                                             dilation_, transposed_, Shape(stride_.size(), 0),
                                             groups_);
  }
  Tensor weight() const { return *weight_; }

 private:
  Tensor padded(const Tensor& x) const {
    if (margins_.empty()) return x;
    Shape amounts;
    for (int64_t axis = std::ssize(margins_) - 1; axis >= 0; --axis) {
      const int64_t spare = (x.size(axis + 2) - 1) % stride_[axis];
      const int64_t total = std::max<int64_t>(2 * margins_[axis] - spare, 0);
      amounts.insert(amounts.end(), {total / 2, total - total / 2});
    }
    return pad(x, amounts);
  }

  Slot weight_;
  Slot bias_;
  Shape stride_;
  Shape padding_;
  Shape margins_;  ///< The padding that the convolution is not left to do, since it may be uneven.
  Shape dilation_;
  int64_t groups_;
  bool transposed_;
};

struct LinearOptions {
  bool bias = true;
  std::optional<Init> weight_init{};
  std::optional<Init> bias_init{};
};

class Linear {
 public:
  Linear(const Scope& scope, int64_t in, int64_t out, const LinearOptions& options = {})
      : weight_(
            scope.declare("weight", {out, in}, options.weight_init.value_or(fan_in_uniform(in)))) {
    if (options.bias)
      bias_ = scope.declare("bias", {out}, options.bias_init.value_or(fan_in_uniform(in)));
  }

  Tensor operator()(const Tensor& x) const { return linear(x, *weight_, *bias_); }

 private:
  Slot weight_;
  Slot bias_;
};

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool count_batches = true;  ///< Keep PyTorch's num_batches_tracked.
  double first_scale = 1;
};

/// For any number of spatial axes. Its scale and shift are exempt from weight decay.
class BatchNorm {
 public:
  BatchNorm(const Scope& scope, int64_t channels, const BatchNormOptions& options = {})
      : scope_(scope),
        options_(options),
        weight_(scope.declare("weight", {channels}, Init::constant(options.first_scale),
                              TK_STATE_NO_DECAY)),
        bias_(scope.declare("bias", {channels}, Init::constant(0), TK_STATE_NO_DECAY)),
        mean_(scope.declare("running_mean", {channels}, Init::constant(0), TK_STATE_BUFFER)),
        variance_(scope.declare("running_var", {channels}, Init::constant(1), TK_STATE_BUFFER)) {
    if (options.count_batches) {
      scope.declare("num_batches_tracked", {}, Init::constant(0), TK_STATE_BUFFER, TK_INT64);
    }
  }

  Tensor operator()(const Tensor& x) const {
    return detail::call<"aten::batch_norm">(x, *weight_, *bias_, *mean_, *variance_,
                                            scope_.training(), options_.momentum, options_.eps,
                                            true);
  }

  /// Outside training, it is x * scale() + shift() for each channel.
  Tensor scale() const { return *weight_ / sqrt(*variance_ + options_.eps); }
  Tensor shift() const { return *bias_ - *mean_ * scale(); }

 private:
  Scope scope_;
  BatchNormOptions options_;
  Slot weight_;
  Slot bias_;
  Slot mean_;
  Slot variance_;
};

/// A convolution, its batch norm and an activation, which may be `nullptr`. The host fuses them.
class ConvNormAct {
 public:
  ConvNormAct(const Scope& conv, const Scope& norm, int64_t in, int64_t out,
              const ConvOptions& options = {}, Layer activation = relu,
              const BatchNormOptions& norm_options = {})
      : conv_(conv, in, out, options),
        norm_(norm, out, norm_options),
        activation_(std::move(activation)) {}
  /// The two are named "conv" and "bn" within `scope`.
  ConvNormAct(const Scope& scope, int64_t in, int64_t out, const ConvOptions& options = {},
              Layer activation = relu)
      : ConvNormAct(scope / "conv", scope / "bn", in, out, options, std::move(activation)) {}

  Tensor operator()(const Tensor& x) const {
    const Tensor y = norm_(conv_(x));
    return activation_ ? activation_(y) : y;
  }
  const Conv& conv() const { return conv_; }
  const BatchNorm& norm() const { return norm_; }

 private:
  Conv conv_;
  BatchNorm norm_;
  Layer activation_;
};

/// With a group for each channel, this is instance norm with a scale and a shift.
class GroupNorm {
 public:
  GroupNorm(const Scope& scope, int64_t groups, int64_t channels, double eps = 1e-5)
      : groups_(groups),
        eps_(eps),
        weight_(scope.declare("weight", {channels}, Init::constant(1), TK_STATE_NO_DECAY)),
        bias_(scope.declare("bias", {channels}, Init::constant(0), TK_STATE_NO_DECAY)) {}

  Tensor operator()(const Tensor& x) const {
    return detail::call<"aten::group_norm">(x, groups_, *weight_, *bias_, eps_);
  }

 private:
  int64_t groups_;
  double eps_;
  Slot weight_;
  Slot bias_;
};

class Dropout {
 public:
  Dropout(Scope scope, double probability) : scope_(std::move(scope)), probability_(probability) {}

  Tensor operator()(const Tensor& x) const {
    return detail::call<"aten::dropout">(x, probability_, scope_.training());
  }

 private:
  Scope scope_;
  double probability_;
};

}  // namespace tk::nn
