#pragma once

#include <memory>
#include <string>

#include "host/base/files.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {

class Session;
class Uploader;

/// The folder of one run, which this process alone writes to while the object lives.
class RunFolder {
 public:
  enum class Use : uint8_t { kNew, kResumed };

  /// Creates the folder if need be. A new run refuses one that holds another.
  RunFolder(const fs::path& path, Use use);
  /// Waits for the uploads.
  ~RunFolder();

  /// Throws if a new run could not use the folder.
  static void require_free(const fs::path& path);
  /// runs/<name>, or the first of runs/<name>-2, -3, ... that does not exist.
  static fs::path unused(const std::string& name);

  const fs::path& path() const { return path_; }
  /// Writes the recipe, with `notes` as comments above it; without any, the earlier ones stay.
  void write_config(const Json& recipe, const Strings& notes = {}) const;
  /// Lets the last checkpoint live on as the previous one, if the file system has hard links.
  void keep_last() const;
  /// Where the checkpoint after that many epochs goes.
  fs::path periodic(int64_t epochs) const;
  /// Where the best checkpoint of a class goes; `number` counts from 1.
  fs::path best_of_class(int64_t number, std::string name) const;
  /// Of the periodic checkpoints up to `epochs`, removes all but the newest `keep`.
  void prune(int64_t epochs, int64_t keep) const;

  /// From now on the folder is also uploaded: to `address`, or if that is empty to where this run
  /// went before, if anywhere. The session must outlive this object.
  void start_uploads(Session& session, const std::string& address);
  /// To be called each time the last checkpoint has been written.
  void last_was_saved() const;
  /// Waits until all is uploaded, and returns where to; "" if nowhere. Throws if it cannot be.
  std::string finish_uploads() const;

 private:
  fs::path path_;
  File lock_;
  std::unique_ptr<Uploader> uploader_;
};

}  // namespace toolkit
