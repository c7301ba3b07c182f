#include "host/train/train.hpp"

#include "host/config/yaml.hpp"
#include "host/data/open.hpp"
#include "host/data/survey.hpp"
#include "host/report/log_file.hpp"
#include "host/train/remote_run.hpp"
#include "host/train/trainer.hpp"
#include "host/weights/first.hpp"

namespace toolkit {
namespace {

Checkpoint load_resumable(const fs::path& resume) {
  const fs::path file = fs::is_directory(resume) ? resume / RunFolder::kLast : resume;
  if (!fs::exists(file)) {
    throw InputError("{}: no such file; --resume takes a run's folder, or a checkpoint in it",
                     file.string());
  }
  Checkpoint checkpoint = load_checkpoint(file);
  if (!checkpoint.progress.value("resumable", false)) {
    throw InputError("{}: it has no training state; resume from {}, or start anew with --weights",
                     file.string(), RunFolder::kLast);
  }
  return checkpoint;
}

/// The folder that a resumed run goes on in, unless --out sends it to a new one.
std::optional<fs::path> folder_to_continue(const TrainRequest& request) {
  if (request.resume.empty() || request.profile) return std::nullopt;
  const std::optional<fs::path> own =
      fs::is_directory(request.resume) ? request.resume : RunFolder::of_checkpoint(request.resume);
  const bool stays = own && (request.out.empty() ||
                             (fs::exists(request.out) && fs::equivalent(*own, request.out)));
  return stays ? own : std::nullopt;
}

/// Going back to an earlier checkpoint in place would overwrite the later ones.
void require_latest(const fs::path& resume, const Checkpoint& checkpoint, const RunFolder& folder) {
  if (fs::is_directory(resume)) return;
  Json latest;
  try {
    latest = load_checkpoint(folder.path() / RunFolder::kLast).progress["step"];
  } catch (const InputError&) {
    return;  // It is missing or damaged, which is the reason to go back.
  }
  if (latest > checkpoint.progress["step"]) {
    throw InputError(
        "{}: its run has reached step {} since; to go back without losing that, add a new --out",
        resume.string(), to_text(latest));
  }
}

void describe_data(const Recipe& recipe, const Dataset& dataset, const SplitPlan& plan,
                   Reporter& reporter) {
  const std::string path = recipe.text("data.path");
  if (path.empty()) {
    reporter.info(
        "No --data was given, so this is a small run on the built-in synthetic dataset '{}'",
        dataset.info().name);
  } else {
    reporter.info("Reading {} as {}", path, dataset.info().name);
  }
  if (const Json& classes = member(dataset.description(), "classes"); classes.is_array()) {
    reporter.info("Classes ({}): {}", classes.size(), join_some(classes, 10));
  }
  const std::string validation =
      plan.val.size() == 0 ? "with no validation"
      : plan.held_out ? fmt::format("holding {} out for validation (listed in {})", plan.val.size(),
                                    RunFolder::kSplit)
                      : fmt::format("validating on {} of '{}'", plan.val.size(), plan.val.split);
  reporter.info("Training on {} samples of '{}', {}", plan.train.size(), plan.train.split,
                validation);
}

Json write_profile(Trainer& trainer, const fs::path& folder, Reporter& reporter) {
  constexpr int64_t kWarmUpSteps = 5;
  const Trace trace = trainer.profile(kWarmUpSteps);
  if (!folder.empty()) fs::create_directories(folder);
  const fs::path file = folder / "output.prof";
  write_atomically(file, to_text(to_chrome_trace(trace)) + "\n");
  reporter.info(
      "Wrote the trace of a step of {:.3f} s to {}; Perfetto and chrome://tracing open it",
      trace.at(0).duration / 1e6, file.string());
  return {{"trace", file.string()}, {"operations", total_by_operation(trace)}};
}

Json run(Session& session, const TrainRequest& request, LogFile& log) {
  const Stopwatch clock;
  const std::optional<fs::path> continued = folder_to_continue(request);
  RunFolder::require_no_file(request.out);
  if (!continued && !request.profile && !request.out.empty()) RunFolder::require_free(request.out);
  // A resumed run is locked before its checkpoint is read, so that it cannot be a stale one.
  std::optional<RunFolder> folder;
  if (continued) folder.emplace(*continued, RunFolder::Use::kResumed);

  const Recipe recipe = with_dataset(session, claim_compute(request.recipe, session.registry()));
  std::optional<Checkpoint> resumed;
  if (!request.resume.empty()) resumed = load_resumable(request.resume);
  const auto dataset = open_dataset(session, recipe, resumed ? resumed->description : Json());
  settle_problems(session, recipe.get<bool>("data.skip_bad"));
  const SplitPlan plan = plan_splits(*dataset, recipe, log);
  describe_data(recipe, *dataset, plan, log);
  check_before_training(session, recipe, *dataset, plan);

  Trainer trainer(session, recipe, *dataset, plan);
  if (resumed) {
    if (folder) require_latest(request.resume, *resumed, *folder);
    trainer.restore(*resumed, request.resume.string());
    resumed.reset();
  } else {
    trainer.skip_done_epochs(load_first_weights(session, recipe, trainer.model()));
  }
  if (request.profile) return write_profile(trainer, request.out, log);
  trainer.rehearse();

  // Only now, so that a request that cannot work leaves nothing behind.
  if (!folder) {
    folder.emplace(request.out.empty() ? RunFolder::unused(recipe.text("plugin")) : request.out,
                   RunFolder::Use::kNew);
  }
  folder->start_uploads(session, request.remote);
  log.open(folder->path() / RunFolder::kLog);
  write_atomically(folder->path() / RunFolder::kConfig, to_yaml(recipe.tree()));
  if (plan.held_out) {
    const Json sides{{"train", plan.train.names}, {"val", plan.val.names}};
    write_atomically(folder->path() / RunFolder::kSplit, to_text(sides, 1) + "\n");
  }
  log.info("Writing to {}", folder->path().string());
  Json result = trainer.run(*folder, request.limits, clock);
  if (const std::string remote = folder->finish_uploads(); !remote.empty())
    result["remote"] = remote;
  return result;
}

}  // namespace

std::string resumed_plugin(const fs::path& resume) {
  return to_display(member(load_resumable(resume).recipe, "plugin"));
}

Recipe resumed_recipe(const fs::path& resume, const Json& user, const Session& session) {
  const Recipe stored(load_resumable(resume).recipe, session.registry());
  Recipe recipe(overlay(stored.tree(), user), session.registry());
  for (const std::string& key : changed_keys(stored.tree(), recipe.tree())) {
    if (is_within(key, {"workers",          "log",
                        "checkpoint",       "predict",
                        "writer",           "overlay",
                        "eval.enabled",     "eval.every",
                        "eval.batch_size",  "eval.best_per_class",
                        "eval.window",      "eval.overlap",
                        "eval.whole_limit", "data.cache",
                        "data.boxes",       "detector",
                        "data.path",        "data.group_csv",
                        "data.skip_bad",    "device",
                        "data.shards",      "device_index"})) {
      continue;
    }
    if (!is_within(key, {"threads", "kernels", "train.epochs", "train.clip_value",
                         "train.clip_norm", "optimizer.lr", "schedule"})) {
      throw InputError("{} cannot change when a run is resumed; start a new run with --weights",
                       key);
    }
    session.reporter().warn("{} was changed, so the result will differ from an unbroken run's",
                            key);
  }
  return recipe;
}

Json train(const Session& parent, const TrainRequest& request) {
  LogFile log(parent.reporter());
  Session session(parent, log);
  try {
    return run(session, request, log);
  } catch (...) {
    log.note(fmt::format("stopped: {}", current_error().what()));
    throw;
  }
}

}  // namespace toolkit
