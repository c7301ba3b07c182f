#pragma once

#include <vector>

#include "common/files/files.hpp"
#include "common/masks/segments.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace volume_io {

class LabelFiles {
 public:
  explicit LabelFiles(const tk::Setup& setup);
  void write(const tk::Record& source, const tk::Record& prediction);

 private:
  /// Classes as the values that the training data had for them: uint8, or uint16 if need be.
  tk::Tensor stored_values(const tk::Tensor& mask, bool as_picture) const;

  common::fs::path folder_;
  std::vector<int64_t> values_;            ///< By class from 1; empty for the classes' own numbers.
  std::vector<common::Segment> segments_;  ///< One for each class.
};

}  // namespace volume_io
