// What toolkit-data does.
#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/components/session.hpp"
#include "host/config/recipe.hpp"

namespace toolkit {

/// Reads every sample and, if the recipe has a model, prepares it as for training. Returns
/// {"format", "classes", "splits", "problems": [{"severity", "place", "message"}]}.
Json check_dataset(Session& session, const Recipe& request);

struct PreviewRequest {
  fs::path out;
  std::string split;  ///< If empty, the training split or else the first.
  int64_t count = 0;
};

/// Draws samples with their labels, after the recipe's training transforms. Returns how many.
int64_t preview_dataset(Session& session, const Recipe& request, const PreviewRequest& preview);

}  // namespace toolkit
