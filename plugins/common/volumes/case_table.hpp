#pragma once

#include <nlohmann/json.hpp>

#include "common/files/names.hpp"

namespace common {

/// The folder's dataset.json, in any letter case; or where it should be.
inline fs::path dataset_json_in(const fs::path& root) {
  return find_file(root, "dataset.json").value_or(root / "dataset.json");
}

/// Whether a dataset.json names each case's files, under nnU-Net's key "dataset". The
/// folders may then have any names, those of another layout too.
inline bool has_case_table(const fs::path& file) {
  // A larger file of that name is some other format's, and slow to parse.
  constexpr uintmax_t kMostBytes = 64 << 20;
  if (std::error_code absent; fs::file_size(file, absent) > kMostBytes) return false;
  const auto tree = nlohmann::json::parse(read_text(file), nullptr, false);
  return tree.contains("labels") && tree.contains("dataset") && tree["dataset"].is_object() &&
         !tree["dataset"].empty() && tree["dataset"].front().contains("images");
}

}  // namespace common
