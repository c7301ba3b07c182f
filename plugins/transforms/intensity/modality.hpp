#pragma once

#include <string>
#include <vector>

#include "common/volumes/volume_statistics.hpp"
#include "toolkit/sdk.hpp"

namespace intensity {

/// What one channel of the training data was, so that another kind of scan is noticed.
class Modality {
 public:
  /// `statistics` are the channel's. Without `minds_units`, the network takes any scale of values.
  Modality(const tk::Node& statistics, bool minds_units, bool refuses);

  /// Throws or warns. `some` are values of that channel, and `tag` is DICOM's modality, or "".
  void check(const std::vector<float>& some, const std::string& tag,
             const tk::Record& sample) const;

 private:
  std::string name_;
  common::Units units_ = common::Units::kUnclear;  ///< If it was CT.
  bool is_sure_of_units_;
  bool refuses_;
};

}  // namespace intensity
