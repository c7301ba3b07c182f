#pragma once

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// The recipe with its dataset chosen: if it names none, the one that recognises `data.path`.
Recipe with_dataset(Session& session, const Recipe& recipe);

/// What the recipe itself says of the task: the input size and, if it fixes them, the classes.
Json initial_description(const Recipe& recipe);

/// The session's new problems, as they are shown.
std::vector<Problem> take_problems(Session& session);

/// Tells the user of the session's new problems: the first of each kind, and how many there are.
/// Unless `skip_bad`, throws if one is an error. Returns their number.
int64_t report_problems(Session& session, bool skip_bad);

}  // namespace toolkit
