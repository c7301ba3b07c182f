#pragma once

#include <memory>
#include <mutex>

#include <ATen/core/Tensor.h>

namespace toolkit {

/// Room for tensors on the disk, which the system pages in and out as they are used. The file is in
/// the user's cache folder and has no name, so nothing is left of it, however the process ends.
class ScratchFile {
 public:
  ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  /// Zeros, which may outlive this object. Undefined if the disk has no room to spare. Thread-safe.
  at::Tensor zeros(at::IntArrayRef sizes, at::ScalarType type);

  /// Takes the pages of a view of such a tensor out of the process's memory. It keeps its values.
  static void page_out(const at::Tensor& view);

 private:
  std::mutex mutex_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace toolkit
