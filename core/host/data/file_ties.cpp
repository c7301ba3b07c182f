#include "host/data/file_ties.hpp"

#include <unordered_map>

#include <fcntl.h>

#include "host/data/digest.hpp"
#include "host/data/fingerprint.hpp"
#include "host/data/name_ties.hpp"
#include "host/data/pack_index.hpp"
#include "host/plugin/claims.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

/// A reader with this option can give just the text "group" of a source.
constexpr const char* kOnlyGroup = "only_group";
constexpr uint64_t kGlimpseBytes = 4096;
/// A file up to this size may be only a header, whose values are in a file beside it.
constexpr uint64_t kMostHeaderBytesRead = 65536;

/// The different files and folders that samples are read from.
class SourceFiles {
 public:
  explicit SourceFiles(Session& session) : session_(session) {}

  size_t add(const std::string& path) {
    const auto [entry, is_new] = numbers_.try_emplace(path, paths_.size());
    if (is_new) paths_.push_back(path);
    return entry->second;
  }

  Strings tags() const {
    std::map<std::string, Reader> readers;
    Strings tags;
    for (const std::string& path : paths_) {
      session_.throw_if_stopped();
      tags.push_back(unless_faulty([&]() -> std::string {
        const ComponentInfo* info = claim_of(session_.registry(), path).reader;
        if (info == nullptr || find_option(info->options, kOnlyGroup) == nullptr) return "";
        const Json entry{{"use", info->name}, {kOnlyGroup, true}};
        const Reader& reader = readers.try_emplace(info->name, session_, entry).first->second;
        const auto records = reader.read(source_at(path.c_str()));
        return records.empty() ? "" : records.front().text("group");
      }));
    }
    return tags;
  }

  /// Each step is dearer than the one before, and is taken for fewer files.
  Strings copies() const {
    Strings keys(paths_.size());
    std::vector<Alike> sets(1);
    for (size_t i = 0; i < paths_.size(); ++i) {
      if (!is_plain_file(paths_[i])) continue;
      keys[i] = std::to_string(i);
      sets[0].push_back(i);
    }
    sets =
        divided(sets, [](const std::string& path) { return std::to_string(fs::file_size(path)); });
    sets = divided(sets, glimpse_of);
    sets = divided(sets, [&](const std::string& path) { return checksum_of_file(session_, path); });
    sets = divided(sets, [&](const std::string& path) -> std::string {
      if (fs::file_size(path) > kMostHeaderBytesRead) return "whole";
      const Record source = session_.read(source_at(path.c_str()));
      return std::to_string(digest_of(source).image);
    });
    for (const Alike& same : sets) {
      for (const size_t i : same) keys[i] = std::to_string(same.front());
    }
    return keys;
  }

 private:
  using Alike = std::vector<size_t>;

  /// A file that cannot be read is reported when its sample is.
  static std::string unless_faulty(const std::function<std::string()>& read) try {
    return read();
  } catch (const InputError&) {
    return "";
  } catch (const fs::filesystem_error&) {
    return "";
  }

  /// From the middle, since files of one source begin alike.
  static std::string glimpse_of(const std::string& path) {
    const File file(path, O_RDONLY);
    std::string bytes(std::min(kGlimpseBytes, file.size()), '\0');
    file.read((file.size() - bytes.size()) / 2, bytes.data(), bytes.size());
    return checksum_of(bytes);
  }

  /// The sets of two or more files within `sets` that have the same key.
  std::vector<Alike> divided(const std::vector<Alike>& sets,
                             const std::function<std::string(const std::string&)>& key_of) const {
    int64_t total = 0;
    for (const Alike& set : sets) total += std::ssize(set);
    int64_t done = 0;
    std::vector<Alike> parts;
    for (const Alike& set : sets) {
      std::unordered_map<std::string, Alike> by_key;
      for (const size_t i : set) {
        session_.throw_if_stopped();
        by_key[unless_faulty([&] { return key_of(paths_[i]); })].push_back(i);
        session_.reporter().progress({"Looking for identical files", ++done, total});
      }
      for (auto& [key, part] : by_key) {
        if (!key.empty() && part.size() > 1) parts.push_back(std::move(part));
      }
    }
    return parts;
  }

  Session& session_;
  std::unordered_map<std::string, size_t> numbers_;
  Strings paths_;
};

}  // namespace

FileTies find_file_ties(const Dataset& dataset, const Recipe& recipe,
                        const std::vector<Subset>& parts) {
  const fs::path source = staged(dataset.session(), recipe.text("data.path"));
  const fs::path root = anchor_of(source);
  const bool has_files = !source.empty() && !is_packed(source);
  FileTies ties;
  SourceFiles files(dataset.session());
  std::vector<std::pair<size_t, size_t>> to_look_up;  // A sample, and its file.
  for (const Subset& part : parts) {
    for (int64_t i = 0; i < part.size(); ++i) {
      const auto listed = [&](const char* key) {
        return dataset.listed(key, part.split, part.indices[i]);
      };
      // Shards list what was found when they were packed.
      if (has_files && !listed("copies")) {
        const std::string file = listed("files").value_or("");
        to_look_up.emplace_back(
            ties.groups.size(),
            files.add(file.empty() ? (root / source_name(part.names[i])).string() : file));
      }
      ties.groups.push_back(listed("groups").value_or(""));
      ties.tags.push_back(listed("tags").value_or(""));
      ties.copies.push_back(listed("copies").value_or(""));
    }
  }
  const Strings tags = files.tags();
  const Strings copies = files.copies();
  for (const auto& [sample, file] : to_look_up) {
    if (ties.tags[sample].empty()) ties.tags[sample] = tags[file];
    ties.copies[sample] = copies[file];
  }
  return ties;
}

}  // namespace toolkit
