// One of labelme's files.
#pragma once

#include <string>
#include <vector>

#include "common/files/files.hpp"
#include "common/instances/outline.hpp"

namespace labelme {

namespace fs = common::fs;

/// The shapes that share a label and a group, or one that has no group.
struct Shape {
  std::string label;
  size_t index;  ///< Of the first of them in the file.
  common::Outline outline{};
};

struct Document {
  std::string image_path;
  double width = 0;  ///< 0 if the file does not say.
  double height = 0;
  std::vector<Shape> shapes{};
};

/// Nothing for a JSON file of another kind. Reports the shapes that cannot be used, and throws if
/// the file cannot.
std::optional<Document> read_document(const fs::path& file);

std::string place_of_shape(const fs::path& file, size_t index);

}  // namespace labelme
