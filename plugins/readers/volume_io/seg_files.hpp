#pragma once

#include "toolkit/sdk/plugin.hpp"
#include "volume.hpp"

namespace volume_io {

/// Writes a binary Segmentation, with a segment for each class.
class SegFiles {
 public:
  explicit SegFiles(const tk::Setup& setup);
  void write(const tk::Record& source, const tk::Record& prediction) const;

 private:
  fs::path folder_;
  std::vector<common::Segment> segments_;
};

}  // namespace volume_io
