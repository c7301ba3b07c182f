// nnU-Net's splits_final.json.
#pragma once

#include <nlohmann/json.hpp>

#include "common/volumes/volume_dataset.hpp"

namespace decathlon {

class Folds {
 public:
  /// `entries` is what `file` holds. They name the training and validation cases of `splits`.
  Folds(nlohmann::json entries, common::fs::path file, const common::VolumeSplits& splits);

  /// Makes "train" and "val" those of one entry.
  void apply(size_t entry, common::VolumeSplits& splits) const;

  /// Offers all entries to --fold. Cases that only the others name become a split "other_folds".
  void describe(const tk::NodeWriter& description, common::VolumeSplits& splits) const;

 private:
  std::vector<common::VolumeCase> cases_of(size_t entry, const char* side) const;

  nlohmann::json entries_;
  common::fs::path file_;
  std::map<std::string, common::VolumeCase> by_stem_;
};

}  // namespace decathlon
