#pragma once

#include "toolkit/sdk.hpp"

namespace hugging_face {

/// A head's classes, by config.json's id2label.
struct Labels {
  explicit Labels(const tk::Node& config);
  void describe(const tk::NodeWriter& description) const;

  std::vector<std::string> names;  ///< COCO's are spelled as COCO does.
  std::vector<int64_t> rows;       ///< Each one's row of the head.
  std::vector<int64_t> ids;        ///< What results call each.
  int64_t row_count = 0;           ///< With those of COCO's ids that are never labelled.
  bool are_cocos = false;
};

}  // namespace hugging_face
