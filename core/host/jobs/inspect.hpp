// What toolkit-data does.
#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

enum class CheckDepth : uint8_t {
  kQuick,  ///< What training checks before it starts.
  kFull,   ///< Every sample is read and, if the recipe has a model, prepared as for training.
};

/// Returns {"format", "classes", "splits", "problems": [{"severity", "place", "message"}]}.
Json check_dataset(Session& session, const Recipe& request, CheckDepth depth = CheckDepth::kFull);

struct PreviewRequest {
  fs::path out;
  std::string split;  ///< If empty, the training split or else the first.
  int64_t count = 0;
  std::string address{};  ///< If set, `out` is new, and the caller uploads it there.
};

/// Draws samples with their labels, after the recipe's training transforms. Returns how many.
int64_t preview_dataset(Session& session, const Recipe& request, const PreviewRequest& preview);

}  // namespace toolkit
