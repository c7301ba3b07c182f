#pragma once

#include <string>
#include <vector>

#include "shared_grid.hpp"

namespace label_scores {

/// True labels and predictions, as volumes or as pictures: two files, or two folders of them.
class LabelFolders {
 public:
  LabelFolders(const common::fs::path& truth, const common::fs::path& predictions,
               const common::MaskHints& hints);

  std::vector<std::string> classes() const;
  size_t size() const { return pairs_.files.size(); }
  std::string name(size_t index) const {
    return pairs_.files.at(index).truth.lexically_proximate(pairs_.root);
  }
  /// Each gets a "mask", on the same grid.
  void read(size_t index, tk::Record& truth, tk::Record& prediction) const;

 private:
  void choose_picture_coding(const common::MaskHints& hints);

  LabelPairs pairs_;
  SharedClasses volume_classes_;
  mutable SharedGrid grid_;  ///< It remembers where it has looked for series.
  common::MaskCoding coding_;
  std::map<int64_t, int64_t> by_id_;
};

}  // namespace label_scores
