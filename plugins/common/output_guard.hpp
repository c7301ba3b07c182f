#pragma once

#include <map>
#include <set>
#include <string>

#include "common/files.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// Results are named like their inputs, so in the wrong folder they would replace those, or their
/// labels.
class OutputGuard {
 public:
  explicit OutputGuard(fs::path folder) : folder_(std::move(folder)) {}

  /// The path of `name` in the folder. Throws if the source, or its labels, could be there.
  fs::path path_for(const tk::Record& source, const fs::path& name);

 private:
  fs::path folder_;
  /// The stems that each folder held before anything was written to it.
  std::map<fs::path, std::set<std::string>> earlier_;
};

}  // namespace common
