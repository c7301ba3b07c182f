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

  /// The same for a copy of some bytes, none of whose pages is in the process's memory yet.
  at::Tensor copy_of(std::string_view bytes);

  /// Takes the pages of a view of such a tensor out of the process's memory. It keeps its values.
  static void page_out(const at::Tensor& view);

 private:
  /// `first` are its first bytes.
  at::Tensor add(at::IntArrayRef sizes, at::ScalarType type, std::string_view first);

  std::mutex mutex_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace toolkit
