// Local copies that have the contents of what is at an address. A file that is there already is
// kept only if the server's checksum vouches for it; names, sizes and times prove nothing. It is
// replaced by renaming, so a job that is still reading the copy meets no half of a file.
// Hidden files beside the copy serve these functions, and only one process may be in them at a
// time.
#pragma once

#include "host/storage/rclone.hpp"

namespace toolkit {

void mirror_file(const Rclone& rclone, const Address& file, const fs::path& copy);

/// `filters` are rclone's flags that choose among the files.
void mirror_folder(const Rclone& rclone, const Address& folder, const fs::path& copy,
                   const Strings& filters = {});

/// Changes whenever a local file is written or replaced. "" if there is no such file.
std::string stamp_of(const fs::path& file);

}  // namespace toolkit
