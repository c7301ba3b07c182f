#include "host/jobs/scored_data.hpp"

#include <set>

#include "host/data/stored_plan.hpp"
#include "host/manifest/registry.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/recipe/places.hpp"

namespace toolkit {
namespace {

bool is_training_data(const TrainedNetwork& trained) {
  const Json& stored = member(member(trained.checkpoint().recipe, "data"), "path");
  const Json& given = trained.recipe().at("data.path");
  return stored == given || is_same_file(to_display(stored), to_display(given));
}

/// How the run would divide this dataset, if it could.
std::optional<SplitPlan> replay_plan(const Dataset& dataset, const Recipe& recipe) try {
  Silence silence;
  return plan_splits(dataset, recipe, silence);
} catch (const InputError&) {
  return std::nullopt;
}

Subset default_subset(const Dataset& dataset, const std::optional<SplitPlan>& own_plan) {
  const Strings splits = dataset.splits();
  // A run that did not validate may have trained on 'val'.
  for (const std::string& name : own_plan ? Strings{"test", "val"} : Strings{"val", "test"}) {
    if (std::ranges::count(splits, name) != 0) return whole_split(dataset, name);
  }
  if (const Json& named = member(dataset.description(), "scoring_split"); named.is_string())
    return whole_split(dataset, named);
  if (splits.size() != 1)
    throw InputError("choose with --split; the dataset has: {}", join(splits));
  return whole_split(dataset, splits.front());
}

}  // namespace

Recipe recipe_for_data(Session& session, const TrainedNetwork& trained, const Json& user) {
  if (is_training_data(trained)) return with_dataset(session, trained.recipe());
  Json tree = trained.recipe().tree();
  tree["dataset"] = member(user, "dataset");
  // A folder may be of two formats, such as boxes and poses; the plugin's recipe says which it
  // needs.
  const Json& usual = member(session.registry().plugin(tree["plugin"]).manifest.recipe, "dataset");
  if (!tree["dataset"].contains("use") && usual.contains("use"))
    tree["dataset"]["use"] = usual["use"];
  Recipe detected = with_dataset(session, {tree, session.registry()});
  if (detected.at("dataset.use") != trained.recipe().at("dataset.use")) return detected;
  if (detected.at("dataset") != trained.recipe().at("dataset")) {
    session.reporter().warn(
        "this data is read with the options of the training data, {}; change them with --set",
        to_text(trained.recipe().at("dataset")));
  }
  return trained.recipe();
}

Subset choose_subset(const Dataset& dataset, const Recipe& recipe, const TrainedNetwork& trained,
                     const std::string& split, Reporter& reporter) {
  const Checkpoint& checkpoint = trained.checkpoint();
  const bool is_own = is_training_data(trained);
  std::optional<SplitPlan> plan = stored_plan(dataset, recipe, checkpoint);
  // Groups take time to find, so other data is divided only if nothing else can recognise a copy.
  const bool may_be_copy =
      checkpoint.progress.contains("samples") && !checkpoint.progress.contains("split");
  if (!plan && (is_own || may_be_copy)) plan = replay_plan(dataset, recipe);
  const bool unchanged = plan && member(checkpoint.progress, "samples") == plan->fingerprint() &&
                         (is_own || has_same_images(dataset, *plan, checkpoint));
  if (!unchanged && !is_own) plan.reset();

  if (is_own && !trained.shares_split()) {
    Subset subset =
        split.empty() ? default_subset(dataset, SplitPlan()) : whole_split(dataset, split);
    if (subset.split != "test") {
      reporter.warn(
          "some of the ensemble's networks may have been trained on these samples, so the "
          "scores may be too high");
    }
    return subset;
  }

  const bool wants_own =
      split.empty() || (split == "val" && std::ranges::count(dataset.splits(), "val") == 0);
  if (wants_own && plan && plan->val.size() > 0) {
    if (unchanged || !plan->held_out) return plan->val;
    throw InputError(
        "the dataset has changed since training, so the samples that were held out of it "
        "cannot be chosen again; pass --split with one of: {}",
        join(dataset.splits()));
  }
  Subset subset = split.empty() ? default_subset(dataset, plan) : whole_split(dataset, split);
  if (plan) {
    const std::set<std::string> seen(plan->train.names.begin(), plan->train.names.end());
    const auto count =
        std::ranges::count_if(subset.names, [&](const auto& name) { return seen.contains(name); });
    if (count > 0) {
      reporter.warn("{} of these {} samples are training samples, so the scores will be too high",
                    count, subset.size());
    }
  }
  return subset;
}

CalibrationData data_beside(Session& session, const Dataset& dataset, const Recipe& recipe,
                            const Subset& scored) {
  Strings splits = dataset.splits();
  std::ranges::stable_partition(splits, [](const std::string& name) { return name != "test"; });
  std::ranges::stable_partition(
      splits, [&](const std::string& name) { return name == recipe.text("data.train_split"); });
  const std::set<int64_t> taken(scored.indices.begin(), scored.indices.end());
  for (const std::string& split : splits) {
    Subset rest{split};
    for (int64_t index = 0; index < dataset.size(split); ++index) {
      if (split == scored.split && taken.contains(index)) continue;
      rest.indices.push_back(index);
      rest.names.push_back(dataset.name(split, index));
    }
    if (rest.size() > 0)
      return calibration_samples(session, dataset, rest, fmt::format("the split '{}'", split));
  }
  return calibration_samples(session, dataset, scored, fmt::format("the split '{}'", scored.split))
      .through([&session](const Record& sample) {
        session.log_once(Level::kWarning,
                         "the data has only the samples that are scored, so int8 is calibrated on "
                         "some of them, and may lose a little more on others");
        return sample;
      });
}

}  // namespace toolkit
