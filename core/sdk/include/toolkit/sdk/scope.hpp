#pragma once

#include <optional>
#include <string>
#include <vector>

#include "toolkit/sdk/tensor.hpp"

namespace tk {

struct Init {
  tk_initializer kind = TK_INIT_CONSTANT;
  double a = 0;
  double b = 0;
  std::vector<double> values{};

  static Init constant(double value) { return {TK_INIT_CONSTANT, value}; }
  static Init uniform(double low, double high) { return {TK_INIT_UNIFORM, low, high}; }
  static Init normal(double deviation) { return {TK_INIT_NORMAL, 0, deviation}; }
  static Init truncated_normal(double deviation) {
    return {TK_INIT_TRUNCATED_NORMAL, 0, deviation};
  }
  static Init pattern(std::vector<double> values) {
    return {TK_INIT_PATTERN, 0, 0, std::move(values)};
  }
};

/// A declared tensor, or none. `*slot` is its value in the running forward pass.
class Slot {
 public:
  Slot() = default;
  explicit Slot(const tk_slot* slot) : slot_(slot) {}

  Tensor operator*() const {
    tk_tensor* tensor = nullptr;
    if (slot_ != nullptr) check(host().state->read(context(), slot_, &tensor));
    return Tensor::adopt(tensor);
  }

 private:
  const tk_slot* slot_ = nullptr;
};

/// A place in a model's tree of names: `scope / "layer1" / 0 / "conv1"`.
class Scope {
 public:
  Scope operator/(const std::string& name) const { return child(name, name); }
  Scope operator/(int64_t index) const { return *this / std::to_string(index); }

  /// A child that files of backbone weights call by another name.
  Scope child(const std::string& name, const std::string& backbone_name) const {
    Scope scope;
    scope.path_ = join(path_, name);
    if (backbone_path_) scope.backbone_path_ = join(*backbone_path_, backbone_name);
    return scope;
  }

  /// This scope as the root of the backbone: what is below it can be loaded with --backbone.
  Scope backbone() const {
    Scope scope = *this;
    scope.backbone_path_ = "";
    return scope;
  }

  /// This scope, with what is below it left out of the backbone.
  Scope outside_backbone() const {
    Scope scope = *this;
    scope.backbone_path_.reset();
    return scope;
  }

  bool training() const { return host().state->is_training(context(), path_.c_str()); }

  /// `flags` are TK_STATE_*; without any, this is a parameter with weight decay.
  Slot declare(const std::string& name, const Shape& shape, const Init& init, uint32_t flags = 0,
               tk_dtype dtype = TK_FLOAT32) const {
    const Scope leaf = *this / name;
    const tk_declaration declaration{
        .struct_size = sizeof(tk_declaration),
        .name = leaf.path_.c_str(),
        .backbone_name = leaf.backbone_path_ ? leaf.backbone_path_->c_str() : nullptr,
        .shape = shape.data(),
        .rank = shape.size(),
        .dtype = dtype,
        .flags = flags,
        .a = init.a,
        .b = init.b,
        .pattern = init.values.data(),
        .pattern_size = init.values.size(),
        .initializer = init.kind,
        .reserved = 0};
    const tk_slot* slot = nullptr;
    check(host().state->declare(context(), &declaration, &slot));
    return Slot(slot);
  }

 private:
  static std::string join(const std::string& parent, const std::string& name) {
    return parent.empty() ? name : parent + "." + name;
  }

  std::string path_;
  std::optional<std::string> backbone_path_;
};

}  // namespace tk
