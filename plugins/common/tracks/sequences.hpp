// Which frames belong together, and the ids that follow objects through them.
#pragma once

#include "common/files/files.hpp"
#include "toolkit/sdk/record.hpp"

namespace common {

/// The same for all frames of one video, or all images of one folder.
inline std::string sequence_of(const tk::Record& source) {
  const std::string video = source.text("video");
  return video.empty() ? fs::path(source.text("name")).parent_path().string() : video;
}

/// Empty if the record's objects are not tracked.
inline std::vector<int64_t> track_ids_of(const tk::Record& record) {
  if (!record.has("track_ids")) return {};
  const auto ids = record["track_ids"].values<int64_t>();
  return {ids.begin(), ids.end()};
}

}  // namespace common
