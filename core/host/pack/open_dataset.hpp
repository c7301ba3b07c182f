#pragma once

#include <memory>

#include "host/data/open.hpp"

namespace toolkit {

/// Opens the dataset that the recipe names. Its problems are left in the session. The statistics
/// and the skeleton in a `trained` network's description take the place of the dataset's own.
/// Remote data is fetched first, and with `data.shards` it is packed and read from there.
/// If `data.fold` is one of the dataset's own folds, "train" and "val" are that fold's.
std::unique_ptr<Dataset> open_dataset(Session& session, const Recipe& recipe,
                                      const Json& trained = {});

}  // namespace toolkit
