#pragma once

#include <string>

#include "toolkit/sdk/node.hpp"

namespace coco_segm {

/// Scores a file of COCO's results against an annotation file, as pycocotools does.
void score_mask_files(const std::string& truth_path, const std::string& predictions_path,
                      const tk::NodeWriter& results);

}  // namespace coco_segm
