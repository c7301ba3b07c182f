#pragma once

#include <vector>

#include "host/base/files.hpp"
#include "host/components/session.hpp"

namespace toolkit {

struct InputFile {
  fs::path path;
  fs::path name;  ///< Relative to the folder that it was found in.
};

/// The given files, and in name order those below the given folders that a reader claims. Hidden
/// files are passed over, and so is `out`, where earlier results may lie.
std::vector<InputFile> find_inputs(const Session& session, const std::vector<fs::path>& inputs,
                                   const fs::path& out);

}  // namespace toolkit
