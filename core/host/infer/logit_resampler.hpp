#pragma once

#include <functional>
#include <optional>

#include "host/record/record.hpp"

namespace toolkit {

/// Brings a network's dense outputs to the resolution of their source before they are decoded. It
/// works on a few planes at a time, so that many classes do not take much memory.
class LogitResampler {
 public:
  using Decode = std::function<Record(const Record& outputs)>;

  /// Nothing unless each of the sample's axes runs along one of the source's.
  static std::optional<LogitResampler> between(const Record& sample, const Record& source);

  /// How many planes `decode` gives in all.
  int64_t planes() const { return axes_[0].size(); }
  /// The prediction for the further planes that these next outputs complete. It may have no fields.
  Record decode(const Record& slab, const Decode& decode);
  /// From those predictions, joined, to the source's axes and size. It has zeros where the sample
  /// does not reach.
  Record to_source(Record joined) const;

 private:
  /// The source's voxels along one axis of the sample, in the sample's order.
  struct Axis {
    std::vector<int64_t> lower, upper;  ///< The two of the sample's that each lies between.
    std::vector<float> share;           ///< The upper's.
    int64_t source_axis = 0;
    int64_t first = 0;  ///< The lowest of the source's indices.
    bool is_reversed = false;

    int64_t size() const { return std::ssize(lower); }
    /// Finds those that the sample covers. Its position x is the source's `scale * x + shift`.
    void locate(int64_t length, int64_t source_length, double scale, double shift, bool is_nearest);
    /// Voxels [begin, end) from `values`, whose dimension begins with the sample's voxel `origin`.
    at::Tensor sample(const at::Tensor& values, int64_t dimension, int64_t begin, int64_t end,
                      int64_t origin) const;
  };

  std::vector<Axis> axes_;
  std::vector<int64_t> sample_sizes_;
  std::vector<int64_t> source_sizes_;
  Record held_;       ///< The last plane that came, with its channels last.
  int64_t came_ = 0;  ///< Planes of the sample.
  int64_t done_ = 0;  ///< Planes of the result.
};

}  // namespace toolkit
