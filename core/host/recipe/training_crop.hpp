// The crop that a network was trained on, which is the size of its sliding windows.
#pragma once

#include <vector>

#include "host/recipe/recipe.hpp"

namespace toolkit {

/// The component that eval.crop_transform names in a recipe's tree, which need not be complete.
std::string crop_transform_of(const Json& tree);
/// The name of the entry that uses that component; "" if there is none.
std::string crop_entry(const Json& tree, const std::string& transform);
/// The sizes of the training crop, with -1 for a whole axis; empty if there is none.
std::vector<int64_t> training_crop(const Recipe& recipe);
/// `tree` with the crop of the phase that a run of the recipe `stored` had reached at `progress`.
Json with_crop_at(Json tree, const Json& stored, const Json& progress,
                  const std::string& transform);

/// A model's "size_multiple": one for all axes, or one for each.
std::vector<int64_t> size_multiples(const Json& description);

/// Whether any sample can get windows under the recipe.
bool may_slide_windows(const Recipe& recipe);

}  // namespace toolkit
