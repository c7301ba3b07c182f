// A text file of labels for each image.
#pragma once

#include "object_writer.hpp"

namespace object_files {

class YoloWriter : public ObjectWriter {
 public:
  using ObjectWriter::ObjectWriter;
  void write(const tk::Record& source, const tk::Record& prediction) const;
  void finish() const;
};

class VocWriter : public ObjectWriter {
 public:
  using ObjectWriter::ObjectWriter;
  void write(const tk::Record& source, const tk::Record& prediction) const;
};

}  // namespace object_files
