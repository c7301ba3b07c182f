// Where a header says that its voxels are. It is held against the files before a library follows
// it.
#pragma once

#include "volume.hpp"

namespace volume_io {

struct StoredData {
  enum class Encoding : uint8_t { kRaw, kText, kDeflated };
  struct Piece {
    fs::path file;
    int64_t offset = 0;
  };

  std::vector<Piece> pieces;  ///< Each has an equal share.
  Encoding encoding = Encoding::kRaw;
  int64_t preamble = 0;  ///< The bytes before the values, once a piece is unpacked.

  /// Throws unless they hold `count` values of `width` bytes. What is compressed is unpacked to its
  /// checksum, and not kept.
  void require_whole(const fs::path& header, double count, double width) const;
};

/// The file that a header names. Throws unless it exists, in the header's folder or below that.
fs::path data_file(const fs::path& header, const std::string& name);

/// The names that a pattern such as "slice%03d.raw" stands for, as far as the first that is absent.
std::vector<std::string> numbered_names(const fs::path& header, const std::string& pattern,
                                        int64_t first, int64_t last, int64_t step);

}  // namespace volume_io
