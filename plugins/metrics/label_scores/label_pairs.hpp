// Which prediction goes with which truth.
#pragma once

#include "common/files/pairs.hpp"

namespace label_scores {

namespace fs = common::fs;

struct LabelPairs {
  /// Of two files, or of two folders.
  LabelPairs(const fs::path& truth, const fs::path& predictions);

  std::vector<common::ScoredPair> files;
  bool are_volumes = true;  ///< RTSTRUCT and SEG count as volumes.
  fs::path root;            ///< Where a list of the classes would be.
};

}  // namespace label_scores
