// Objects as image files.
#pragma once

#include "object_writer.hpp"

namespace object_files {

class LabelImageWriter : public ObjectWriter {
 public:
  using ObjectWriter::ObjectWriter;
  void write(const tk::Record& source, const tk::Record& prediction) const;
};

class CropWriter : public ObjectWriter {
 public:
  using ObjectWriter::ObjectWriter;
  void write(const tk::Record& source, const tk::Record& prediction) const;
};

}  // namespace object_files
