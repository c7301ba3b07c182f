#pragma once

#include <optional>

#include <ATen/core/Tensor.h>

namespace toolkit {

/// While it lives, this thread's convolutions and matrix products on that kind of device are in
/// `type`, and LibTorch's sensitive operations in float32. With float32 it changes nothing.
class Autocast {
 public:
  Autocast(at::DeviceType device, at::ScalarType type);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

  /// The type in which `tensor` is to be convolved, if that is not its own.
  static std::optional<at::ScalarType> type_for(const at::Tensor& tensor);

 private:
  at::DeviceType device_;
  bool was_enabled_;
  bool was_caching_;
};

}  // namespace toolkit
