#pragma once

#include "toolkit/sdk/plugin.hpp"
#include "volume.hpp"

namespace volume_io {

/// Writes a segmentation as 3D Slicer saves one, with a segment for each class.
class SlicerFiles {
 public:
  explicit SlicerFiles(const tk::Setup& setup);
  void write(const tk::Record& source, const tk::Record& prediction) const;

 private:
  fs::path folder_;
  std::vector<common::Segment> segments_;
};

}  // namespace volume_io
