// Which values or structures of the two sides are the same class.
#pragma once

#include "common/masks/mask_coding.hpp"
#include "label_pairs.hpp"

namespace label_scores {

/// The same classes in the same order, with the names and values that each side has for them.
struct SharedClasses {
  common::Labels truth;
  common::Labels predicted;
};

/// For pairs of volumes and label objects. Throws if names on one side cannot be told from mere
/// values on the other.
SharedClasses shared_classes(const LabelPairs& pairs, const common::MaskHints& hints);

/// Where nothing lists the classes, a value that only the predictions have is a class too.
void add_predicted_values(const std::set<int64_t>& values, common::Labels& labels);

}  // namespace label_scores
