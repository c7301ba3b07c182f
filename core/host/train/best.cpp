#include "host/train/best.hpp"

#include <cmath>

#include "host/base/error.hpp"
#include "host/report/scores.hpp"

namespace toolkit {
namespace {

bool is_score(const Json& value) { return value.is_number() && !std::isnan(value.get<double>()); }

void require_score(const Recipe& recipe, const std::string& key, const Json& scores) {
  if (scores.contains(recipe.text(key))) return;
  Strings names;
  for (const auto& [name, value] : scores.items()) names.push_back(name);
  throw InputError("{} must be one of {}, not '{}'", key, join(names), recipe.text(key));
}

}  // namespace

BestCheckpoints::BestCheckpoints(const RunFolder& folder, const Recipe& recipe, Reporter& reporter)
    : folder_(folder), recipe_(recipe), reporter_(reporter) {}

void BestCheckpoints::require_scores(const Recipe& recipe, const Json& scores) {
  require_score(recipe, "eval.select", scores["metrics"]);
  if (recipe.text("eval.best_per_class").empty()) return;
  const Json& classes = member(scores, "per_class");
  if (classes.empty())
    throw InputError("eval.best_per_class: no metric scores each class; set it to null");
  require_score(recipe, "eval.best_per_class", classes.front());
}

Json& BestCheckpoints::stored(const fs::path& file) {
  const auto [entry, is_new] = progress_.try_emplace(file);
  try {
    if (is_new && fs::exists(file)) entry->second = load_checkpoint(file).progress;
  } catch (const InputError& error) {
    reporter_.warn("{} (the next validation replaces it)", error.what());
  }
  return entry->second;
}

void BestCheckpoints::offer(const Json& scores, const Checkpoint& weights) {
  const std::string select = recipe_.text("eval.select");
  const auto is_lower = [&](const std::string& name) {
    return is_lower_better(name, scores, recipe_);
  };
  offer_to(folder_.path() / RunFolder::kBest, select, scores["metrics"], is_lower(select), weights);

  // With one class, its best is the best.
  const std::string score = recipe_.text("eval.best_per_class");
  const Json& classes = member(scores, "per_class");
  if (score.empty() || (classes.size() < 2 && score == select)) return;
  int64_t number = 0;
  for (const auto& [name, own] : classes.items()) {
    ++number;
    if (is_score(member(own, score)))
      offer_to(folder_.best_of_class(number, name), score, own, is_lower(score), weights);
  }
}

void BestCheckpoints::offer_to(const fs::path& file, const std::string& score, const Json& scores,
                               bool lower, Checkpoint weights) {
  const Json& previous = member(member(stored(file), "metrics"), score);
  const Json& now = member(scores, score);
  if (is_score(previous) && !(is_score(now) && (lower ? now <= previous : now >= previous))) return;
  weights.progress["metrics"] = scores;
  save_checkpoint(file, weights);
  progress_[file] = weights.progress;
}

void BestCheckpoints::replace(const Checkpoint& weights) {
  save_checkpoint(folder_.path() / RunFolder::kBest, weights);
  progress_[folder_.path() / RunFolder::kBest] = weights.progress;
}

}  // namespace toolkit
