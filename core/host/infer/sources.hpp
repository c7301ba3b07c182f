#pragma once

#include <vector>

#include "host/base/json.hpp"
#include "host/base/text.hpp"
#include "host/infer/inputs.hpp"
#include "host/plugin/session.hpp"
#include "host/record/record.hpp"

namespace toolkit {

/// Throws, naming its text "path", unless the source has the axes and the channels of the network.
void require_fit(const Record& source, const Json& description);

/// What is to be predicted for, among some files and folders. If the description has
/// "channel_suffixes", the files whose stems differ only in those are one source.
class Sources {
 public:
  Sources(Session& session, std::vector<InputFile> files, Json description);

  /// For `find_inputs`: what some reader takes, if it has as many axes as the network.
  static FileFilter readable(const Session& session, const Json& description);

  int64_t size() const { return std::ssize(files_); }
  const fs::path& path(int64_t index) const { return files_[index].path; }
  /// With a name and a stem. Throws if it cannot be read, or does not suit the network.
  /// Thread-safe.
  Record read(int64_t index) const;

  bool is_video(int64_t index) const;
  /// Hands on the frames of a video, each with a name and a stem.
  void read_frames(int64_t index, const std::function<void(Record)>& take) const;

 private:
  std::string suffix_of(const fs::path& file) const;
  /// The files of all channels, if `file` is the first's; otherwise only itself.
  std::vector<fs::path> channel_files(const fs::path& file) const;

  Session& session_;
  std::vector<InputFile> files_;
  Json description_;
  Strings channel_suffixes_;
};

}  // namespace toolkit
