#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/files/files.hpp"
#include "format.hpp"

namespace shards {

namespace fs = common::fs;

constexpr const char* kIndexFile = "shards.jsonl";

/// The lists of a split that say which samples belong together.
constexpr std::array kTieLists{"groups", "tags", "copies"};
/// A sample's key in each, or "".
using Ties = std::array<std::string, kTieLists.size()>;

/// A sample, and the stretch of a shard that holds the files of its key.
struct Entry {
  std::string name;
  uint64_t shard;
  uint64_t offset;
  uint64_t bytes;
  uint64_t checksum;
  uint64_t part;  ///< Which of the samples that share the key.
  Ties ties{};
};

struct Index {
  Json description;
  bool has_ties = false;  ///< A sample without any has none, rather than unknown ones.
  std::vector<fs::path> shards;
  std::map<std::string, std::vector<Entry>> splits;
};

/// Throws unless the index is whole, and each shard is there and has its size.
Index read_index(const fs::path& folder);

}  // namespace shards
