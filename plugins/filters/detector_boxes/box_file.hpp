#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/boxes/objects.hpp"
#include "toolkit/sdk.hpp"

/// A source's "image_id", or else its stem; a number is without leading zeros.
std::string image_id_of(const tk::Record& source);
/// For comparing the names of classes.
std::string plain_class(const std::string& name);

/// The boxes of one class in a JSON list of {"image_id", "bbox": [x, y, width, height], "score"},
/// in which a "file_name" outranks the id.
class BoxFile {
 public:
  using Boxes = std::vector<common::Object>;

  BoxFile(std::string path, const std::string& wanted);

  /// From then on, boxes are for these sources alone. Returns the images that are none of them.
  std::vector<std::string> assign_to(const tk::Node& sources);
  bool empty() const { return by_id_.empty() && by_name_.empty(); }
  /// Null if the file does not list the source.
  const Boxes* find(const tk::Record& source) const;

 private:
  std::string path_;
  std::map<std::string, Boxes> by_id_;  ///< An id may be a file's name or stem.
  std::map<std::string, Boxes> by_name_;
};
