#include "host/run/resume.hpp"

#include "host/base/hidden_path.hpp"
#include "host/distributed/launch.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/places.hpp"
#include "host/run/fallback.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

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

ResumePoint::ResumePoint(fs::path given)
    : given_(std::move(given)),
      file_(fs::is_directory(given_) ? given_ / run_layout::kLast : given_) {
  try {
    if (!fs::exists(file_)) {
      throw InputError("{}: no such file; --resume takes a run's folder, or a checkpoint in it",
                       file_.string());
    }
    written_ = fs::last_write_time(file_);
    checkpoint_ = load_checkpoint(file_);
    checkpoint_.recipe = reveal_paths(checkpoint_.recipe, run_layout::config_of(file_));
  } catch (const InputError& error) {
    offer_fallback(file_, error, "--resume");
  }
  if (!checkpoint_.progress.value("resumable", false)) {
    throw InputError("{}: it has no training state; resume from {}, or start anew with --weights",
                     file_.string(), run_layout::kLast);
  }
}

void ResumePoint::reload_if_replaced() {
  if (std::error_code gone; fs::last_write_time(file_, gone) != written_)
    *this = ResumePoint(given_);
}

Recipe ResumePoint::recipe(const Json& user, const Session& session) const {
  const Registry& registry = session.registry();
  require_own_data(checkpoint_.recipe, user, given_);
  if (!member(user, "detector").contains("source")) {
    require_given("detector.source",
                  to_display(member(member(checkpoint_.recipe, "detector"), "source")), given_,
                  "--detector");
  }
  const Recipe as_stored(without_foreign_caches(checkpoint_.recipe, user, RecipeSource::kStored),
                         registry);
  const Json& stored = as_stored.tree();
  const Json changed = Recipe(overlay(stored, user), registry).tree();
  Recipe recipe(fitted_to_launch(changed, stored, user, registry), registry);
  const Launch launch = Launch::from(recipe, device_count(recipe));
  const bool regrouped = checkpoint_.progress["replicas"] != launch.replicas();
  for (const std::string& key :
       changed_keys(stored, share_of_rank(recipe, launch, registry).tree())) {
    if (has_trait(key, Trait::kResumable)) continue;
    if (HiddenPath::parse(as_stored.text(key))) continue;  // The user says where it is.
    if (regrouped && key == "train.batch_size") continue;
    if (!has_trait(key, Trait::kResumableInexactly)) {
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

void ResumePoint::require_latest(const RunFolder& folder) const {
  if (is_same_file(file_, folder.path() / run_layout::kLast)) return;
  Json latest;
  try {
    latest = load_checkpoint(folder.path() / run_layout::kLast).progress["step"];
  } catch (const InputError&) {
    return;  // It is missing or damaged, which is the reason to go back.
  }
  if (latest > checkpoint_.progress["step"]) {
    throw InputError(
        "{}: its run has reached step {} since; to go back without losing that, add a new --out",
        given_.string(), to_text(latest));
  }
}

}  // namespace toolkit
