#include "host/jobs/detector_run.hpp"

#include "host/data/pack_index.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/run/remote_run.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

/// Where the data is, and how this command computes and logs: what a resumed detector takes too.
Strings keys_of_command() {
  Strings keys = keys_with(Trait::kCompute);
  keys.insert(keys.end(), {"data.path", "data.group_csv", "data.skip_bad", "workers",
                           "deterministic", "eval.enabled", "log", "checkpoint"});
  return keys;
}

Json picked_keys(const Json& tree, const Strings& keys) {
  Json picked = Json::object();
  for (const std::string& key : keys) {
    if (const auto place = pointer_to(key); tree.contains(place)) picked[place] = tree.at(place);
  }
  return picked;
}

/// The keys by which another run validates on the same images as this one.
Json keys_for_same_split(const fs::path& run) {
  const Json split = load_checkpoint(run / run_layout::kLast).progress.at("split");
  if (!split.at("held_out").empty()) return {{"split_like", (run / run_layout::kSplit).string()}};
  const std::string name = split.at("val_split");
  return {{"val_split", name.empty() ? "none" : name}};
}

bool has_begun(const fs::path& folder) { return is_present(folder / run_layout::kLast); }

/// A run that is resumed into another folder takes its detector along.
void bring_detector_along(const fs::path& resumed, const fs::path& folder) {
  if (resumed.empty() || has_begun(folder)) return;
  const std::optional<fs::path> run =
      is_folder(resumed) ? resumed : run_layout::of_checkpoint(resumed);
  if (!run || !has_begun(*run / kOwnDetector)) return;
  fs::copy(*run / kOwnDetector, folder, fs::copy_options::recursive);
  fs::remove(folder / UploadState::kFile);
}

std::optional<double> detector_budget(const Recipe& recipe) {
  const auto seconds = recipe.get<double>("detector.budget");
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

TrainRequest new_detector(Session& session, const DetectorRequest& request, const fs::path& run) {
  TrainingPlan plan = request.plan ? *request.plan : plan_detector(session, request.recipe);
  plan.keys["data"].update(keys_for_same_split(run));
  std::optional<double> budget = detector_budget(request.recipe);
  // It makes up for time that the first network took beyond its part.
  if (budget && request.budget)
    budget = std::clamp(*request.budget - request.clock.seconds(), *budget / 2, *budget);
  return {.recipe = recipe_of(session, plan), .plan = plan.lines, .budget = budget};
}

TrainRequest resumed_detector(Session& session, const Json& user, const fs::path& folder) {
  ResumePoint resume(folder);
  Recipe recipe = resume.recipe(picked_keys(user, keys_of_command()), session);
  return {.recipe = std::move(recipe), .resume = std::move(resume)};
}

}  // namespace

bool can_train_detector(Session& session, const Recipe& recipe) {
  const std::string path = recipe.text("data.path");
  return !path.empty() && recipe.at("dataset.boxes") == false && !is_packed(staged(session, path));
}

Recipe with_budget_shared(const Recipe& recipe, const Json& user, std::optional<double> budget,
                          const Registry& registry) {
  if (!budget || !recipe.get<bool>("detector.train")) return recipe;
  // A stored recipe's was a part of another budget.
  if (const auto own = detector_budget(recipe); own && !user.contains("version")) {
    if (*own >= *budget) throw InputError("detector.budget must be less than the whole --budget");
    return recipe;
  }
  return {overlay(recipe.tree(), {{"detector", {{"budget", *budget / 2}}}}), registry};
}

TrainingPlan plan_detector(Session& session, const Recipe& recipe) {
  if (!can_train_detector(session, recipe)) {
    throw InputError(
        "detector.train: only keypoints that are read from their own files, and not from shards, "
        "give a detector its boxes");
  }
  Strings shared = keys_of_command();
  shared.insert(shared.end(),
                {"seed", "dataset", "data.classes", "data.pixel_range", "data.train_split",
                 "data.val_split", "data.val_fraction", "data.find_groups", "data.group_pattern"});
  Json keys = picked_keys(recipe.tree(), shared);
  keys["dataset"]["boxes"] = true;
  if (const Json& plugin = recipe.at("detector.plugin"); !plugin.is_null()) keys["plugin"] = plugin;
  if (const Json& epochs = recipe.at("detector.epochs"); !epochs.is_null())
    keys["train"]["epochs"] = epochs;
  return plan_training(session, keys, detector_budget(recipe));
}

Json train_detector(Session& session, const DetectorRequest& request) {
  Json result = request.result;
  Limits limits = request.limits;
  if (limits.seconds) *limits.seconds -= request.clock.seconds();
  if (limits.seconds && *limits.seconds <= 0) {
    session.reporter().info("No time is left for the detector, which --resume trains too");
    result["finished"] = false;
    return result;
  }
  const fs::path run = to_display(result["out"]);
  fs::path folder = run / kOwnDetector;
  bring_detector_along(request.resumed, folder);
  std::string remote;
  if (result.contains("remote")) {
    const Address address = Address(to_display(result["remote"])) / kOwnDetector;
    remote = address.text();
    if (remote_state(Rclone(session), address)) {
      require_idle_run(session, remote);
      folder = fetch_run(session, remote);
    }
  }
  session.reporter().info("Training the detector that finds its boxes");
  TrainRequest own = has_begun(folder) ? resumed_detector(session, request.user, folder)
                                       : new_detector(session, request, run);
  own.out = folder;
  own.limits = limits;
  own.remote = remote;
  result["detector"] = train(session, std::move(own));
  result["finished"] = result["finished"] == true && result["detector"]["finished"] == true;
  return result;
}

}  // namespace toolkit
