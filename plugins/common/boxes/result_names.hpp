#pragma once

#include <string>

#include "common/boxes/coco_file.hpp"

namespace common {

/// Ids mean something only within their own file. This gives each result the ids that the truth has
/// for the image and the category that it names, and leaves the ids of one that names neither. A
/// category that the truth lacks gets its name in quotes, which is no id. Throws for an image that
/// the truth lacks or has several of. `path` is that of the results.
void renumber_by_names(CocoFile& results, const std::string& path, const CocoFile& truth);

}  // namespace common
