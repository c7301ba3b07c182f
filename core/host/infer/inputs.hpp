#pragma once

#include <functional>
#include <vector>

#include "host/base/files.hpp"
#include "host/base/reporter.hpp"

namespace toolkit {

class Guard;

struct InputFile {
  fs::path path;
  fs::path name;  ///< Relative to the folder that it was found in.
};

enum class Use : uint8_t {
  kNone,
  kAlone,
  kWithFolder,  ///< One slice of a series: its folder is the input.
};
using FileFilter = std::function<Use(const fs::path&)>;

/// The given files, and in name order those below the given folders that are `wanted`. The others
/// are reported, as are links to folders, which are not followed. Hidden files are passed over, and
/// so is the folder of results. Inputs of one name, such as a/img.nrrd and
/// b/img.nrrd, are named from the folder that they share. Addresses are fetched, and the guard is
/// told of all.
std::vector<InputFile> find_inputs(const std::vector<fs::path>& inputs, Guard& guard,
                                   const FileFilter& wanted, Reporter& reporter);

}  // namespace toolkit
