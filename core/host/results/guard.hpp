#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/plugin/session.hpp"
#include "host/results/result_list.hpp"

namespace toolkit {

/// Where a command's results go.
struct ResultPlace {
  fs::path folder;
  std::string address{};  ///< If set, the folder is new, and is uploaded there in the end.
};

/// A file that a writer has made, and that is not yet in its place.
struct StagedFile {
  fs::path path;
  fs::path name;       ///< Below the folder of results.
  std::string stem{};  ///< Of the source that it is named for; empty if it is for all.
  fs::path source{};   ///< What that was read from.
};

/// Knows what a command reads, and so which files its results may not replace.
class Guard {
 public:
  Guard(Session& session, ResultPlace place);

  /// An input as the user named it: a path or an address, of a file or of a folder to search.
  /// Returns its local copy.
  fs::path fetch_input(const std::string& given);
  /// The same for a dataset, in which a file of any kind may be an input.
  void protect_dataset(const std::string& given);
  void protect_file(const fs::path& file);
  /// A file, or a series' folder, that is predicted for.
  void protect_source(const fs::path& source);
  /// A dataset's image or mask, whose neighbours belong to the dataset too.
  void protect_sample(const fs::path& file);
  /// Tells which values a label map can hold.
  void describe(const Json& description);

  const ResultPlace& place() const { return place_; }
  /// The folder of results; or for an address within an input's, its part of that input's copy.
  const fs::path& folder_among_inputs() const { return among_inputs_; }
  bool is_input(const fs::path& file) const;

  /// Throws unless the file may go in its place. `earlier` has what the folder holds under that
  /// name, and `list` is the folder's. `reader` must not be one that can be stopped.
  void check(const StagedFile& file, const fs::path& earlier, const ResultList& list,
             Session& reader);

 private:
  enum class Reach : uint8_t {
    kOwnImages,  ///< The files of a readable kind in the folder itself.
    kImages,     ///< Those in the folders below it too.
    kAll,
  };

  void protect_folder(const fs::path& folder, Reach reach);
  bool is_image(const fs::path& file) const;
  fs::path without_suffix(const fs::path& file) const;
  bool is_in_input_folder(const fs::path& place) const;
  void check_neighbours(const StagedFile& file, const fs::path& place, const ResultList& list);
  void check_unlisted(const StagedFile& file, const fs::path& place, const fs::path& old,
                      Session& reader) const;
  [[noreturn]] void refuse(const fs::path& name, const std::string& reason) const;

  Session& session_;
  ResultPlace place_;
  fs::path among_inputs_;
  std::set<std::pair<uint64_t, uint64_t>> inodes_;
  /// An input may be a copy of a file in the folder, under an address that does not show it.
  bool has_addresses_;
  std::multimap<uintmax_t, std::string> by_size_;
  std::map<std::string, std::string> namesakes_;  ///< Sources, by their real path without suffix.
  std::map<fs::path, Reach> folders_;
  std::map<fs::path, std::multimap<std::string, std::string>> label_folders_;  ///< Names by stem.
  std::vector<int64_t> label_values_;
};

}  // namespace toolkit
