#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

/// A file in a shard, which is called KEY.suffix.
struct Member {
  std::string suffix;
  std::string bytes;
};

/// The same bytes always give the same file.
std::string gzip(std::string_view bytes);

/// Where the files of one key are.
struct ShardPlace {
  int64_t shard = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::string checksum;
};

/// Writes tar files in a hidden folder within `folder`, of which nothing stays unless it is
/// finished. The same samples give the same bytes and names.
class ShardWriter {
 public:
  ShardWriter(const Session& session, const fs::path& folder, uint64_t shard_bytes);

  /// Under the next key. A shard holds one split.
  ShardPlace add(const std::string& split, const std::vector<Member>& members);

  /// Moves the shards into the folder, under names that depend on their contents, so that those of
  /// an earlier index stay as they are. Returns [{"file", "bytes", "checksum"}].
  Json finish();

 private:
  struct Shard {
    std::string split;
    uint64_t bytes = 0;
    std::string checksum{};
  };

  void close_shard();

  const Session& session_;
  fs::path folder_;
  TemporaryFolder partial_;
  uint64_t shard_bytes_;
  std::vector<Shard> shards_;
  std::optional<File> file_;
  int64_t keys_ = 0;
};

}  // namespace toolkit
