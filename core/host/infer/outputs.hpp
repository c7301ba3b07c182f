#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {

/// Writers that write straight into a folder which is the host's own. For --out, see `Results`.
class Outputs {
 public:
  /// Creates the folder.
  Outputs(Session& session, const std::vector<Json>& entries, const Json& description,
          const fs::path& folder);

  /// Gives the source a "stem": the one that it has, or else its name's, made unique and safe.
  void write(Record source, const Record& prediction);
  void finish();
  /// The stem of the source that `write` was last called for.
  const std::string& last_stem() const { return last_stem_; }

 private:
  std::deque<Writer> writers_;
  std::set<std::string> stems_;
  std::string last_stem_;
};

}  // namespace toolkit
