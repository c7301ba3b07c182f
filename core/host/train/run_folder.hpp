#pragma once

#include <optional>
#include <string>

#include "host/base/files.hpp"

namespace toolkit {

/// The folder of one run, which this process alone writes to while the object lives.
class RunFolder {
 public:
  enum class Use : uint8_t { kNew, kResumed };

  /// Creates the folder if need be. A new run refuses one that holds another.
  RunFolder(const fs::path& path, Use use);

  /// Throws if a file is in the way of the folder.
  static void require_no_file(const fs::path& path);
  /// Throws if a new run could not use the folder.
  static void require_free(const fs::path& path);
  /// runs/<name>, or the first of runs/<name>-2, -3, ... that does not exist.
  static fs::path unused(const std::string& name);
  /// The folder of the run that wrote this checkpoint, if it is still in it.
  static std::optional<fs::path> of_checkpoint(const fs::path& file);

  /// The file itself; or of a run's folder, its best checkpoint, and while it has none its last.
  static fs::path weights_at(const fs::path& path);

  static constexpr const char* kConfig = "config.yaml";
  static constexpr const char* kLog = "train.log";
  static constexpr const char* kSplit = "split.json";
  static constexpr const char* kLast = "last.safetensors";
  static constexpr const char* kBest = "best.safetensors";

  const fs::path& path() const { return path_; }
  /// Where the checkpoint after that many epochs goes.
  fs::path periodic(int64_t epochs) const;
  /// Where the best checkpoint of a class goes; `number` counts from 1.
  fs::path best_of_class(int64_t number, std::string name) const;
  /// Of the periodic checkpoints up to `epochs`, removes all but the newest `keep`.
  void prune(int64_t epochs, int64_t keep) const;

 private:
  fs::path path_;
  File lock_;
};

}  // namespace toolkit
