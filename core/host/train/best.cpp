#include "host/train/best.hpp"

#include <cmath>

#include <unistd.h>

#include "host/base/error.hpp"
#include "host/report/scores.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

bool is_score(const Json& value) { return value.is_number() && !std::isnan(value.get<double>()); }

void require_score(const Recipe& recipe, const std::string& key, const Json& scores) {
  if (scores.contains(recipe.text(key))) return;
  throw InputError("{} must be one of {}, not '{}'", key, join(names_of(scores)), recipe.text(key));
}

/// A file that is one class's alone has that class's scores as its "metrics".
const Json& scores_of_class(const Json& progress, const std::string& name) {
  return progress.contains("per_class") ? member(progress["per_class"], name)
                                        : member(progress, "metrics");
}

/// False if the file system has no hard links. Checkpoints are replaced and never written into, so
/// each name keeps its contents.
bool replace_with_link(const fs::path& file, const fs::path& original) {
  // Named as an AtomicFile's, so that a resumed run clears it away.
  const fs::path link = fmt::format("{}.{}.tmp", file.string(), ::gettid());
  std::error_code refused;
  fs::create_hard_link(original, link, refused);
  if (!refused) fs::rename(link, file);
  return !refused;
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
  const auto improves = [&](const std::string& name, const Json& now, const Json& before) {
    const Json& value = member(now, name);
    const Json& previous = member(before, name);
    if (!is_score(previous)) return true;
    return is_score(value) &&
           (is_lower_better(name, scores, recipe_) ? value <= previous : value >= previous);
  };
  Checkpoint scored = weights;
  scored.progress["metrics"] = scores["metrics"];
  std::vector<fs::path> files;
  if (improves(select, scores["metrics"], member(progress(), "metrics")))
    files.push_back(folder_.path() / run_layout::kBest);

  // With one class, its best is the best.
  const std::string score = recipe_.text("eval.best_per_class");
  const Json& classes = member(scores, "per_class");
  if (!score.empty() && (classes.size() > 1 || score != select)) {
    scored.progress["per_class"] = classes;
    int64_t number = 0;
    for (const auto& [name, own] : classes.items()) {
      ++number;
      if (!is_score(member(own, score))) continue;
      const fs::path file = folder_.best_of_class(number, name);
      if (improves(score, own, scores_of_class(stored(file), name))) files.push_back(file);
    }
  }
  store(files, scored);
}

void BestCheckpoints::store(const std::vector<fs::path>& files, const Checkpoint& weights) {
  for (const fs::path& file : files) {
    if (file == files.front() || !replace_with_link(file, files.front()))
      save_checkpoint(file, weights);
    progress_[file] = weights.progress;
  }
}

void BestCheckpoints::replace(const Checkpoint& weights) {
  store({folder_.path() / run_layout::kBest}, weights);
}

}  // namespace toolkit
