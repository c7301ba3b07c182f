// Tells whether files are still what they were.
#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

/// As `checksum_of` its contents.
std::string checksum_of_file(const Session& session, const fs::path& file);

/// The folder that a dataset's other files are found from: its own, or the one that its file is in.
inline fs::path anchor_of(const fs::path& source) {
  return fs::is_directory(source) ? source : source.parent_path();
}

/// A file, or the files in a folder, without hidden ones, packed datasets and runs.
struct Watched {
  fs::path path;
  bool deep = true;     ///< Also the files in its folders.
  fs::path left_out{};  ///< A folder that may be among those, and does not count.
};

/// It goes by names and contents, so it survives a copy. The contents are read only once on a
/// machine, until a file's time or inode changes.
Json fingerprint_of(Session& session, const Watched& watched);

/// Quicker than taking another fingerprint, if a name or a size differs.
bool has_fingerprint(Session& session, const Watched& watched, const Json& fingerprint);

}  // namespace toolkit
