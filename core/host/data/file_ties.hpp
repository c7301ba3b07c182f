#pragma once

#include <vector>

#include "host/data/splits.hpp"

namespace toolkit {

/// Which samples belong together, as far as their names do not tell. Each list has a key for each
/// sample, as a `Tie` has. Keys may be patient tags, so they are never to be shown or stored.
struct FileTies {
  Strings groups;  ///< As the dataset says.
  Strings tags;    ///< As a reader finds in the files.
  Strings copies;  ///< The same for files with the same contents.
};

/// For the samples of `parts`, one after another. It looks at every file's size, but reads only
/// the headers that name a group, and those files that may be the same as another.
FileTies find_file_ties(const Dataset& dataset, const Recipe& recipe,
                        const std::vector<Subset>& parts);

}  // namespace toolkit
