#pragma once

#include "toolkit/sdk/plugin.hpp"
#include "volume.hpp"

namespace volume_io {

/// Writes an RT Structure Set, with an ROI for each class that was found.
class RtstructFiles {
 public:
  explicit RtstructFiles(const tk::Setup& setup);
  void write(const tk::Record& source, const tk::Record& prediction) const;

 private:
  fs::path folder_;
  std::vector<common::Segment> segments_;
};

}  // namespace volume_io
