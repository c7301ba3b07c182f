#pragma once

#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include <ATen/core/Tensor.h>

namespace toolkit {

/// Equal for tensors on the CPU that have the same type, shape and values.
std::string content_key(const at::Tensor& tensor);

/// Copies on a device of the tensors that plugins make on the CPU. A plugin makes them anew in each
/// pass, so they are known by their values. Thread-safe.
class DeviceConstants {
 public:
  /// Nothing may write to the result.
  at::Tensor get(const at::Tensor& constant, at::Device device);

 private:
  using Entries = std::list<std::pair<std::string, at::Tensor>>;

  std::mutex mutex_;
  Entries entries_;  ///< The latest used comes first.
  std::unordered_map<std::string, Entries::iterator> by_key_;
  size_t bytes_ = 0;
};

}  // namespace toolkit
