// Dense fields, a run of planes at a time. A plane is across the first spatial axis.
#pragma once

#include "host/record/record.hpp"

namespace toolkit {

/// Decoding takes about this many numbers at a time.
inline constexpr int64_t kNumbersPerSlab = int64_t{1} << 22;

inline std::vector<int64_t> spatial_sizes(const at::Tensor& dense) {
  return dense.sizes().slice(1).vec();
}

/// Puts the predictions for one slab after another together, on the CPU.
class SlabJoiner {
 public:
  explicit SlabJoiner(int64_t planes) : planes_(planes) {}

  /// A mask may have more or fewer layers than the one before.
  void append(const Record& slab);
  const Record& whole() const { return whole_; }

 private:
  int64_t planes_;
  int64_t done_ = 0;
  Record whole_;
};

}  // namespace toolkit
