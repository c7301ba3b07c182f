#pragma once

#include <map>
#include <optional>

#include "host/record/scratch_file.hpp"

namespace toolkit {

/// Weights that packed ones have replaced. A recording for another shape may need them again, so
/// they wait in a scratch file, and take no memory until they are read.
class WeightsAside {
 public:
  /// Moves the tensor's storage there, unless it is small or the disk has no room. Nothing may be
  /// using it meanwhile.
  void move(const at::Tensor& weight);
  /// Once it has been read again.
  void page_out(const at::Tensor& weight) const;

 private:
  std::optional<ScratchFile> file_;
  std::map<const void*, at::Tensor> moved_;  ///< By their new addresses.
};

}  // namespace toolkit
