#pragma once

#include "common/files/files.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace volume_io {

class ProbabilityFiles {
 public:
  explicit ProbabilityFiles(const tk::Setup& setup);
  void write(const tk::Record& source, const tk::Record& prediction) const;

 private:
  common::fs::path folder_;
  bool has_background_;
};

}  // namespace volume_io
