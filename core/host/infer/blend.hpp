#pragma once

#include <optional>

#include "host/infer/windows.hpp"
#include "host/record/scratch_file.hpp"

namespace toolkit {

/// Weighted sums of windows' outputs, over the planes that one layer of windows covers. Planes take
/// turns in the same room, and have their channels last.
class Blend {
 public:
  /// `sizes` are the whole sample's.
  Blend(Sizes sizes, const Sliding& sliding);

  /// The outputs for the window at `corner`, whose earlier planes have all been taken.
  void add(const Sizes& corner, const Record& outputs);
  /// The means of some planes from `first`, and of at most `most`, whose room is then free.
  Record take(int64_t first, int64_t most);

 private:
  void begin(const Record& outputs);
  at::Tensor zeros(int64_t channels);
  /// How many of `most` planes from `first` lie together, and are worth one operation.
  int64_t run_from(int64_t first, int64_t most) const;
  void release(const at::Tensor& planes) const;

  Sizes sizes_;  ///< Of the sums.
  Sizes window_;
  int64_t most_resident_bytes_;
  at::Tensor weights_;
  at::Tensor total_weight_;
  Record sums_;
  int64_t planes_per_slab_ = 1;
  std::optional<ScratchFile> file_;
  std::vector<const void*> mapped_;  ///< The storages that are in that file.
};

}  // namespace toolkit
