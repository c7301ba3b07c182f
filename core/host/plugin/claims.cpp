#include "host/plugin/claims.hpp"

#include <algorithm>
#include <fstream>

namespace toolkit {
namespace {

bool bears(const fs::path& file, const SeriesMark& mark) {
  if (mark.magic.empty() || std::ranges::count(mark.except, file.filename().string()) != 0 ||
      !is_plain_file(file)) {
    return false;
  }
  std::string found(mark.magic.size(), '\0');
  std::ifstream(file, std::ios::binary)
      .seekg(static_cast<std::streamoff>(mark.offset))
      .read(found.data(), std::ssize(found));
  return found == mark.magic;
}

Claim claim_of_file(const Registry& registry, const fs::path& file) {
  const std::vector<const ComponentInfo*> readers = registry.components("reader");
  for (const ComponentInfo* reader : readers) {
    if (const std::string* suffix = reader->suffix_of(file))
      return {reader, suffix->size(), !reader->series.magic.empty()};
  }
  for (const ComponentInfo* reader : readers) {
    if (bears(file, reader->series)) return {reader, 0, true};
  }
  return {};
}

}  // namespace

bool is_beside_series(const ComponentInfo& reader, const fs::path& file) {
  constexpr size_t kStartBytes = 256;
  if (reader.series.unless.empty() || !is_plain_file(file)) return false;
  std::string start(kStartBytes, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return std::ranges::any_of(reader.series.unless, [&](const std::string& text) {
    return start.find(text) != std::string::npos;
  });
}

Claim claim_of(const Registry& registry, const fs::path& path) {
  if (!is_folder(path)) return claim_of_file(registry, path);
  for (const fs::path& file : entries_of(path)) {
    if (Claim claim = claim_of_file(registry, file); claim.in_series) return {claim.reader};
  }
  return {};
}

}  // namespace toolkit
