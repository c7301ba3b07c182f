#pragma once

#include "object_writer.hpp"

namespace object_files {

/// The inputs, with their predictions as annotations, in the layout of CVAT's "COCO 1.0".
class CocoDatasetWriter : public ObjectWriter {
 public:
  using ObjectWriter::ObjectWriter;
  void write(const tk::Record& source, const tk::Record& prediction);
  void finish() const;

 private:
  /// Returns its name below the folder of images.
  std::string add_image(const tk::Record& source) const;

  // Each is the text of a list's items.
  std::string images_, annotations_;
  int64_t image_count_ = 0, annotation_count_ = 0;
};

}  // namespace object_files
