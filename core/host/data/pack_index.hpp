// The index of a packed dataset. docs/shards.md gives the format, and the plugin `shards` reads
// the samples.
#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/base/json.hpp"

namespace toolkit {

inline constexpr const char* kPackIndex = "shards.jsonl";
/// The dataset that reads shards.
inline constexpr const char* kPackedFormat = "shards";
/// Of a tar record, and of one field when it is decoded.
inline constexpr uint64_t kMostPackedBytes = UINT32_MAX;

bool is_packed(const fs::path& folder);

/// Whether the packer could have given a shard that name.
bool is_shard_name(const std::string& name);

/// JSON has no room for text that is not UTF-8, as a file's name may be: that becomes its bytes.
Json lossless(const std::string& text);
std::string from_lossless(const Json& value);

/// `summary` has "source", "description", "shards" and "ties"; `samples` is a line for each.
void write_pack_index(const fs::path& folder, const Json& summary, const std::string& samples);

/// Null if the index is missing or damaged. Throws if it is of a newer format.
Json read_pack_summary(const fs::path& folder);

}  // namespace toolkit
