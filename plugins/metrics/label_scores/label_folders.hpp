#pragma once

#include <string>
#include <vector>

#include "common/files/pairs.hpp"
#include "common/masks/mask_coding.hpp"

namespace label_scores {

/// A folder of true labels and one of predictions, as volumes or as pictures, paired by path.
class LabelFolders {
 public:
  LabelFolders(const common::fs::path& truth, const common::fs::path& predictions,
               const common::MaskHints& hints);

  std::vector<std::string> classes() const;
  size_t size() const { return pairs_.size(); }
  /// Each gets a "mask", on the truth's grid.
  void read(size_t index, tk::Record& truth, tk::Record& prediction) const;

 private:
  /// Where nothing lists the classes, one that only the predictions have is a class too.
  void add_predicted_classes(common::Labels& labels) const;

  bool are_volumes_;
  std::vector<common::ScoredPair> pairs_;
  common::MaskCoding coding_;
  std::map<int64_t, int64_t> by_id_;
};

}  // namespace label_scores
