#include "host/run/resume.hpp"

#include "host/base/hidden_path.hpp"
#include "host/distributed/launch.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/places.hpp"
#include "host/run/fallback.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

bool leaves_result_alone(const std::string& key) {
  return is_within(key,
                   {"workers", "log", "checkpoint", "predict", "writer", "overlay", "detector"}) ||
         is_within(key,
                   {"eval.enabled", "eval.every", "eval.batch_size", "eval.best_per_class",
                    "eval.window", "eval.overlap", "eval.whole_limit", "eval.crop_transform"}) ||
         is_within(key, {"data.cache", "data.boxes", "data.path", "data.group_csv", "data.skip_bad",
                         "data.shards"}) ||
         is_within(key, {"device", "device_index", "devices", "deterministic", "launch"}) ||
         is_within(key, {"parallel.pipeline", "parallel.partitions", "parallel.balance",
                         "parallel.recompute"});
}

bool leaves_run_the_same(const std::string& key) {
  return is_within(key,
                   {"threads", "kernels", "train.epochs", "train.clip_value", "train.clip_norm",
                    "optimizer.lr", "schedule", "precision", "ema", "parallel"});
}

/// Unless the user gave them, drops the stored keys that suit only the former processes.
Json fitted_to_launch(Json tree, const Json& stored, const Json& user, const Registry& registry) {
  const auto launch_of = [&] {
    const Recipe recipe(tree, registry);
    return Launch::from(recipe, device_count(recipe));
  };
  const Json& given = member(user, "parallel");
  const Json& former = stored["parallel"];
  Json& parallel = tree["parallel"];
  if (!given.contains("nproc")) {
    parallel["nproc"] = 1;
    if (const Launch launch = launch_of(); launch.launcher.empty() || launch.size == 1)
      parallel["nproc"] = former["nproc"];
  }
  if (!given.contains("partitions") && parallel["pipeline"] != former["pipeline"])
    parallel.erase("partitions");
  const int64_t processes = former["nproc"].get<int64_t>() * former["pipeline"].get<int64_t>();
  if (const Launch launch = launch_of();
      !user.contains("threads") && launch.local_size != processes &&
      std::max<int64_t>(launch.local_size / launch.partitions, 1) * launch.partitions !=
          processes) {
    tree["threads"] = 0;
  }
  return tree;
}

}  // namespace

Checkpoint load_resumable(const fs::path& resume) {
  const fs::path file = fs::is_directory(resume) ? resume / run_layout::kLast : resume;
  Checkpoint checkpoint;
  try {
    if (!fs::exists(file)) {
      throw InputError("{}: no such file; --resume takes a run's folder, or a checkpoint in it",
                       file.string());
    }
    checkpoint = load_checkpoint(file);
    checkpoint.recipe = reveal_paths(checkpoint.recipe, run_layout::config_of(file));
  } catch (const InputError& error) {
    offer_fallback(file, error, "--resume");
  }
  if (!checkpoint.progress.value("resumable", false)) {
    throw InputError("{}: it has no training state; resume from {}, or start anew with --weights",
                     file.string(), run_layout::kLast);
  }
  return checkpoint;
}

std::string resumed_plugin(const fs::path& resume) {
  return to_display(member(load_resumable(resume).recipe, "plugin"));
}

Recipe resumed_recipe(const fs::path& resume, const Json& user, const Session& session) {
  const Registry& registry = session.registry();
  const Checkpoint checkpoint = load_resumable(resume);
  require_own_data(checkpoint.recipe, user, resume);
  const Recipe as_stored(without_foreign_caches(checkpoint.recipe, user, RecipeSource::kStored),
                         registry);
  const Json& stored = as_stored.tree();
  const Json changed = Recipe(overlay(stored, user), registry).tree();
  Recipe recipe(fitted_to_launch(changed, stored, user, registry), registry);
  const Launch launch = Launch::from(recipe, device_count(recipe));
  const bool regrouped = checkpoint.progress["replicas"] != launch.replicas();
  for (const std::string& key :
       changed_keys(stored, share_of_rank(recipe, launch, registry).tree())) {
    // The trainer warns of another number of replicas.
    if (leaves_result_alone(key) || key == "parallel.nproc") continue;
    if (HiddenPath::parse(as_stored.text(key))) continue;  // The user says where it is.
    if (regrouped && key == "train.batch_size") continue;
    if (!leaves_run_the_same(key)) {
      throw InputError("{} cannot change when a run is resumed; start a new run with --weights",
                       key);
    }
    if (launch.rank == 0 && !launch.spawns) {
      session.reporter().warn("{} was changed, so the result will differ from an unbroken run's",
                              key);
    }
  }
  return recipe;
}

void require_latest(const fs::path& resume, const Checkpoint& checkpoint, const RunFolder& folder) {
  if (fs::is_directory(resume)) return;
  Json latest;
  try {
    latest = load_checkpoint(folder.path() / run_layout::kLast).progress["step"];
  } catch (const InputError&) {
    return;  // It is missing or damaged, which is the reason to go back.
  }
  if (latest > checkpoint.progress["step"]) {
    throw InputError(
        "{}: its run has reached step {} since; to go back without losing that, add a new --out",
        resume.string(), to_text(latest));
  }
}

}  // namespace toolkit
