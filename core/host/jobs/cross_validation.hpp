// What toolkit-train --folds does once every fold has been trained.
#pragma once

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

/// Where fold `number`, from 1, is trained.
fs::path fold_folder(const fs::path& out, int64_t number);

/// Scores the predictions of each fold for its own validation samples as one set, and chooses the
/// post-processing on them. Writes those scores and the ensemble of the folds to `out`, and returns
/// {"out", "best", "folds", "filters", "metrics", ...}. `user` gives the device and the threads.
Json pool_folds(Session& session, const fs::path& out, int64_t folds, const Json& user);

}  // namespace toolkit
