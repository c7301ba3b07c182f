// Scores are {"metrics": {name: number}, "per_class": {class: {name: number}}, ...}.
#pragma once

#include <string>

#include "host/recipe/recipe.hpp"

namespace toolkit {

/// Adds the results of one of that many metrics to `scores`.
void add_results(Json& scores, const Json& results, size_t metrics = 1);

/// To scores that were computed in a low "precision", adds those of "fp32", and each metric's
/// "difference" from them.
void add_comparison(Json& scores, const std::string& precision, const Json& in_float32);

/// Whether the score of that name, among `scores`, improves by falling.
bool is_lower_better(const std::string& name, const Json& scores, const Recipe& recipe);

/// "loss 1.2345  AP 0.5012 ...".
std::string format_score_line(const Json& scores);

/// The metrics, one a line, beside those in float32 if they are there, and then a table of the
/// classes.
std::string format_score_table(const Json& scores);

}  // namespace toolkit
