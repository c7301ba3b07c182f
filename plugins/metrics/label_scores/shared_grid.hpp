// A true and a predicted file of any two formats, as masks on one grid.
#pragma once

#include "common/dicom/references.hpp"
#include "common/dicom/structure_masks.hpp"
#include "shared_classes.hpp"

namespace label_scores {

class SharedGrid {
 public:
  /// Each record gets a "mask", and the truth its "to_world". The grid is that of a label volume.
  /// Without one it is that of the series beside either label object, or else a SEG's own. A grid
  /// that may be cropped to its segments grows until it holds those of both files.
  void read(const common::ScoredPair& files, const SharedClasses& classes, tk::Record& truth,
            tk::Record& prediction);

 private:
  std::optional<fs::path> series_beside(const common::dicom::Reference& label_object);

  std::map<fs::path, std::vector<common::dicom::Reference>> series_by_folder_;
};

}  // namespace label_scores
