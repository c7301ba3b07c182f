#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/components/kinds.hpp"

namespace toolkit {

/// The writers of one output folder.
class Outputs {
 public:
  /// Creates the folder.
  Outputs(Session& session, const std::vector<Json>& entries, const Json& description,
          const fs::path& folder);

  /// Gives the source a "stem": the one that it has, or else its name's, made unique and safe.
  void write(Record source, const Record& prediction);
  void finish();

 private:
  std::deque<Writer> writers_;
  std::set<std::string> stems_;
};

}  // namespace toolkit
