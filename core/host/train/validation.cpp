#include "host/train/validation.hpp"

#include "host/base/rounding.hpp"
#include "host/base/stopwatch.hpp"
#include "host/recipe/training_crop.hpp"
#include "host/train/best.hpp"

namespace toolkit {

Validation::Validation(Session& session, World& world, const Recipe& recipe, const Network& network,
                       const Dataset& dataset, const Subset& samples)
    : session_(session),
      world_(world),
      run_recipe_(recipe),
      network_(network),
      dataset_(dataset),
      samples_(samples),
      recipe_(recipe),
      evaluation_(session, recipe_, network, dataset) {}

void Validation::take_recipe(Json tree) {
  // A run that trains in float32 validates in it.
  if (tree["precision"]["amp"] == false && tree["eval"]["precision"] == "auto")
    tree["eval"]["precision"] = "fp32";
  if (const Json overlap = tree["eval"]["training_overlap"]; !overlap.is_null())
    tree["eval"]["overlap"] = overlap;
  recipe_ = {tree, session_.registry()};
}

void Validation::dry_run() {
  take_recipe(run_recipe_.tree());
  if (recipe_.at("eval.precision") == "int8") {
    throw InputError(
        "a run cannot validate in int8, as its weights keep changing; score it afterwards with "
        "toolkit-eval --precision int8");
  }
  if (asks_for_low_precision(recipe_) && world_.chain().size() > 1)
    throw InputError("a pipeline validates in float32; leave out eval.precision");
  require_precision(recipe_);
  // Rank 0 may write the boxes that the others then read.
  world_.leader_first(
      [&] { first_stage_ = FirstStage::for_subset(session_, recipe_, dataset_, samples_, true); });
  const Stopwatch watch;
  Json scores = evaluation_.dry_run(samples_);
  if (!training_crop(recipe_).empty() && scores["samples"] > 0) {
    const int64_t batches = divide_up(samples_.size(), scores["samples"].get<int64_t>());
    seconds_of_windows_ =
        watch.seconds() * static_cast<double>(divide_up(batches, world_.replicas().size()));
  }
  const Json metrics = scores["metrics"];
  for (const auto& [name, value] : metrics.items()) {
    if (first_stage_) scores["metrics"]["det_" + name] = value;
  }
  world_.together([&] { BestCheckpoints::require_scores(recipe_, scores); });
}

Validation::Result Validation::score(const Json& progress) {
  const Json& tree = run_recipe_.tree();
  take_recipe(with_crop_at(tree, tree, progress, crop_transform_of(tree)));
  const bool reviews =
      recipe_.get<bool>("eval.choose_threshold") || recipe_.get<bool>("log.report");
  Review review(session_, run_recipe_, network_.model().description(), /*with_scores=*/false);
  Json scores = evaluation_.score(
      samples_, {.first_stage = first_stage_.get(), .review = reviews ? &review : nullptr});
  return {std::move(scores), review.result()};
}

}  // namespace toolkit
