#pragma once

#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/manifest/alias.hpp"
#include "host/manifest/option.hpp"

namespace toolkit {

/// How to tell the files of which a whole folder is one source, whatever their suffix.
struct SeriesMark {
  std::string magic;  ///< The bytes at `offset`. Empty if the reader takes no folders.
  uint64_t offset = 0;
  Strings except;    ///< File names that bear the mark, but hold no data.
  Strings unless{};  ///< Texts near a file's start that show it to be no part of a scan.
};

/// The files of another program's folder of a trained network.
struct FolderLayout {
  Strings documents;  ///< JSON files. The first marks such a folder, and the others may be absent.
  Strings weights;    ///< The first of these that is there is read.
  /// Patterns of sub-folders that each hold the weights of one member of an ensemble. The first
  /// that any matches is taken. Without these, the weights are in the folder itself.
  Strings members{};
};

struct ComponentInfo {
  std::string plugin;
  std::string kind;
  std::string name;
  std::string summary;
  Strings other_names;
  Options options;
  Strings suffixes;     ///< A reader's: the files that it claims.
  std::string overlay;  ///< A dataset's: the writer that can draw its samples.
  Json description;     ///< A model's: the task that it is built for when no dataset is at hand.
  SeriesMark series;    ///< A reader's.
  int64_t axes;         ///< A reader's: 3 if it gives volumes.
  bool frames;          ///< A reader's: it gives a record for each frame of a video.
  Strings keys;         ///< An importer's: the top-level keys by which its documents are known.
  bool deterministic;   ///< A transform's: it depends on nothing but the sample and its options.
  bool exact_gradient;  ///< A model's or a loss's: false if it is not the true one, on purpose.
  FolderLayout folder;  ///< An importer's.
  Strings plans;        ///< A planner's: the plugins whose runs it can plan.
  Strings like;         ///< A planner's: the other programs whose plans it can make.
  bool object_masks;    ///< It handles the fields of that role, by its key "roles".
  int64_t priority;     ///< A dataset's: of those that recognise a path, the highest reads it.

  /// The first of `suffixes` that a file's name ends in, in any letter case, or null.
  const std::string* suffix_of(const std::string& file) const;
};

/// What a plugin says of itself. docs/plugins.md gives the schema.
struct Manifest {
  std::string name;
  std::string version;
  std::string summary;
  std::string abi;
  std::string libtorch;  ///< The version that it links, or "".
  std::vector<ComponentInfo> components;
  Json recipe;
  Json demo;
  std::vector<Alias> aliases;
};

/// Throws if the text is not a valid manifest, or needs an ABI that this host lacks.
Manifest parse_manifest(const std::string& yaml);

/// The version that the host was built with, as "2.13.0".
std::string libtorch_version();

/// Throws unless this host can run a plugin that needs that version.
void require_abi(int64_t major, int64_t minor);

}  // namespace toolkit
