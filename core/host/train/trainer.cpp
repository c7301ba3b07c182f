#include "host/train/trainer.hpp"

#include "host/data/open.hpp"
#include "host/train/objective.hpp"
#include "host/train/rescale.hpp"
#include "host/weights/load.hpp"

namespace toolkit {
namespace {

std::vector<const Slot*> prepare_parameters(ModelState& state, const Recipe& recipe) {
  state.freeze(recipe.get<Strings>("train.freeze"));
  state.initialize(recipe.get<int64_t>("seed"));
  return state.trainable();
}

bool is_due(int64_t count, int64_t period) { return period > 0 && count % period == 0; }

/// The progress stored in a folder's best checkpoint, or null.
Json stored_best(const RunFolder& folder, Reporter& reporter) {
  const fs::path file = folder.path() / RunFolder::kBest;
  try {
    return fs::exists(file) ? load_checkpoint(file).progress : Json();
  } catch (const InputError& error) {
    reporter.warn("{} (the next validation replaces it)", error.what());
    return {};
  }
}

}  // namespace

Trainer::Trainer(Session& session, const Recipe& recipe, const Dataset& dataset,
                 const SplitPlan& plan)
    : session_(session),
      recipe_(recipe),
      dataset_(dataset),
      plan_(plan),
      network_(session, recipe, dataset.description()),
      loss_(session, recipe.at("loss"), network_.model().description()),
      evaluation_(session, recipe, network_, dataset),
      feed_(session, recipe, dataset, plan.train, network_),
      schedule_(Schedule::from(recipe, feed_.steps_per_epoch())),
      optimizer_(OptimizerOptions::from(recipe), prepare_parameters(state(), recipe)) {
  int64_t trainable = 0;
  for (const Slot* parameter : state().trainable()) trainable += parameter->value.numel();
  const int64_t frozen = state().parameter_count() - trainable;
  session.reporter().info("Model {}: {} parameters{}; {} epochs of {} steps on {} CPU threads",
                          network_.model().info().name, format_count(state().parameter_count()),
                          frozen > 0 ? fmt::format(", {} frozen", format_count(frozen)) : "",
                          schedule_.epochs, schedule_.steps_per_epoch, recipe.text("threads"));
  if (schedule_.warmup_epochs >= static_cast<double>(schedule_.epochs)) {
    session.reporter().warn(
        "the warm-up lasts the whole run, so the rate never reaches its peak; lower "
        "schedule.warmup_epochs from {}",
        schedule_.warmup_epochs);
  }
}

void Trainer::restore(const Checkpoint& checkpoint, const std::string& origin) {
  if (checkpoint.progress["samples"] != plan_.fingerprint() ||
      member(checkpoint.description, "classes") != member(dataset_.description(), "classes")) {
    throw InputError(
        "{}: the dataset's samples or classes have changed since this run began; restore them, or "
        "start a new run with --weights",
        origin);
  }
  load_weights(state(), checkpoint.model, Coverage::kWhole, origin, session_.reporter());
  optimizer_.restore(checkpoint.training);
  step_ = checkpoint.progress["step"];
  closed_step_ = checkpoint.progress["closed_step"];
  validated_step_ = checkpoint.progress["validated_step"];
  if (step_ > total_steps()) {
    throw InputError("{}: it is at step {}, past the end of {} epochs; raise --epochs", origin,
                     step_, schedule_.epochs);
  }
  session_.reporter().info("Resuming after step {} of {}", step_, total_steps());
}

void Trainer::rehearse() {
  feed_.start(0);
  feed_.next();
  if (!validates()) return;
  const Json metrics = evaluation_.rehearse(plan_.val)["metrics"];
  const std::string select = recipe_.text("eval.select");
  if (!metrics.contains(select)) {
    Strings names;
    for (const auto& [name, value] : metrics.items()) names.push_back(name);
    throw InputError("eval.select must be one of {}, not '{}'", join(names), select);
  }
}

Json Trainer::run(const RunFolder& folder, const Limits& limits, const Stopwatch& clock) {
  Reporter& reporter = session_.reporter();
  Run run{.folder = folder,
          .log = {{.folder = folder.path(),
                   .epochs = schedule_.epochs,
                   .steps_per_epoch = schedule_.steps_per_epoch,
                   .batch_size = recipe_.get<int64_t>("train.batch_size"),
                   .every = recipe_.get<int64_t>("log.every"),
                   .tensorboard = recipe_.get<bool>("log.tensorboard")},
                  reporter},
          .best = stored_best(folder, reporter)};
  const std::string how_to_resume =
      "continue with: toolkit-train --resume " + folder.path().string();
  try {
    // From here on the folder can be resumed, whatever happens.
    if (!fs::exists(folder.path() / RunFolder::kLast)) save_last(run);
    loop(run, limits, clock);
  } catch (...) {
    const Error error = current_error();
    if (!within_step_) save_on_leaving(run);
    run.log.close_epoch();
    if (error.status() != TK_CANCELLED) throw;
    throw Cancelled("interrupted after step {} of {}; {}", step_, total_steps(), how_to_resume);
  }

  const bool finished = step_ == total_steps();
  if (finished) {
    reporter.info("Finished {} steps; this took {}", step_, format_duration(clock.seconds()));
  } else {
    reporter.info("Stopped at the limit, after step {} of {}; {}", step_, total_steps(),
                  how_to_resume);
  }
  Json result{{"out", folder.path().string()},
              {"step", step_},
              {"finished", finished},
              {"last", (folder.path() / RunFolder::kLast).string()}};
  if (!run.best.is_null()) result["best"] = (folder.path() / RunFolder::kBest).string();
  if (run.best.contains("metrics")) result["metrics"] = run.best["metrics"];
  return result;
}

void Trainer::loop(Run& run, const Limits& limits, const Stopwatch& clock) {
  const int64_t end = std::min(total_steps(), limits.steps.value_or(total_steps()));
  const double minutes = recipe_.get<double>("checkpoint.minutes");
  feed_.start(step_);
  while (true) {
    if (is_due(step_, schedule_.steps_per_epoch) && closed_step_ != step_) finish_epoch(run);
    if (step_ >= end || (limits.seconds && clock.seconds() >= *limits.seconds)) break;
    if (minutes > 0 && run.since_saved.seconds() > minutes * 60) save_last(run);
    session_.throw_if_stopped();
    take_step(run);
  }
  run.log.close_epoch();
  if (step_ > 0 && validates() && validated_step_ != step_) {
    validate(run);
    run.saved_step.reset();
  }
  save_on_leaving(run);
}

void Trainer::save_on_leaving(Run& run) {
  if (run.saved_step != step_) save_last(run);
  if (step_ == 0 || validates() || member(run.best, "step") == step_) return;
  // Weights that were scored are not replaced by weights that were not.
  if (run.best.contains("metrics")) {
    session_.reporter().warn(
        "{} is from step {}; the weights since then were not validated, and are in {}",
        RunFolder::kBest, to_text(run.best["step"]), RunFolder::kLast);
    run.best = nullptr;
  } else {
    save_best(run, nullptr);
    session_.reporter().info("With no validation, {} holds the latest weights", RunFolder::kBest);
  }
}

void Trainer::take_step(Run& run) {
  const Stopwatch watch;
  const std::vector<Batch> batches = feed_.next();
  StepReport report{.terms = {}, .lr = schedule_.rate(step_), .wait_seconds = watch.seconds()};
  settle_problems(session_, recipe_.get<bool>("data.skip_bad"));

  within_step_ = true;
  const Moment moment{.training = true,
                      .epoch = step_ / schedule_.steps_per_epoch,
                      .step = step_,
                      .key = RandomKey(recipe_.get<int64_t>("seed")) / "step" / step_};
  report.terms = update(batches, moment, report.lr);
  ++step_;
  within_step_ = false;

  for (const Batch& batch : batches) report.samples += batch.size();
  report.seconds = watch.seconds();
  run.log.step(step_, report);
}

/// Returns the loss at the scale nearest to 1.
Terms Trainer::update(const std::vector<Batch>& batches, const Moment& moment, double lr) {
  auto scales = recipe_.get<std::vector<double>>("train.scales");
  if (scales.empty()) scales = {1};
  const auto multiple = recipe_.get<int64_t>("train.scale_multiple");
  const auto logged =
      std::ranges::min_element(scales, {}, [](double scale) { return std::abs(scale - 1); });
  Terms result;
  for (auto scale = scales.begin(); scale != scales.end(); ++scale) {
    std::vector<Batch> scaled = batches;
    for (Batch& batch : scaled) batch = rescale(std::move(batch), *scale, multiple);
    Terms terms =
        accumulate_gradients(network_.model(), loss_, scaled, moment / (scale - scales.begin()));
    optimizer_.step(lr);
    if (scale == logged) result = std::move(terms);
  }
  return result;
}

void Trainer::finish_epoch(Run& run) {
  const int64_t epochs = step_ / schedule_.steps_per_epoch;
  if (validates() && is_due(epochs, recipe_.get<int64_t>("eval.every"))) validate(run);
  closed_step_ = step_;
  if (is_due(epochs, recipe_.get<int64_t>("checkpoint.every"))) {
    save_checkpoint(run.folder.periodic(epochs), snapshot(true));
    if (const auto keep = recipe_.get<int64_t>("checkpoint.keep"); keep > 0)
      run.folder.prune(epochs, keep);
  }
  save_last(run);
}

void Trainer::validate(Run& run) {
  const Json scores = evaluation_.score(plan_.val);
  run.log.evaluation(step_, scores);
  if (improves_on(run.best, scores["metrics"])) save_best(run, scores["metrics"]);
  validated_step_ = step_;
}

/// A tie goes to the later weights, which have trained longer.
bool Trainer::improves_on(const Json& best, const Json& metrics) const {
  const std::string select = recipe_.text("eval.select");
  const Json& previous = member(member(best, "metrics"), select);
  if (!previous.is_number()) return true;
  const std::string better = recipe_.text("eval.better");
  const bool lower = better == "lower" || (better == "auto" && select.ends_with("loss"));
  const auto score = metrics[select].get<double>();
  return std::isnan(previous.get<double>()) ||
         (lower ? score <= previous.get<double>() : score >= previous.get<double>());
}

void Trainer::save_best(Run& run, const Json& metrics) {
  Checkpoint checkpoint = snapshot(false);
  if (!metrics.is_null()) checkpoint.progress["metrics"] = metrics;
  save_checkpoint(run.folder.path() / RunFolder::kBest, checkpoint);
  run.best = checkpoint.progress;
}

void Trainer::save_last(Run& run) {
  save_checkpoint(run.folder.path() / RunFolder::kLast, snapshot(true));
  run.saved_step = step_;
  run.since_saved = {};
}

Checkpoint Trainer::snapshot(bool resumable) const {
  Checkpoint checkpoint{.recipe = recipe_.tree(),
                        .description = dataset_.description(),
                        .progress = {{"step", step_},
                                     {"epochs", step_ / schedule_.steps_per_epoch},
                                     {"samples", plan_.fingerprint()},
                                     {"resumable", resumable}},
                        .model = network_.model().state().tensors()};
  // A gradient can overflow while the loss is still finite.
  for (const auto& [name, tensor] : checkpoint.model) {
    if (tensor.isfinite().all().item<bool>()) continue;
    throw Failure(
        "'{}' is not finite after step {}, so the checkpoints were left as they were; try a lower "
        "--lr or --set train.clip_norm=10",
        name, step_);
  }
  if (resumable) {
    checkpoint.training = optimizer_.state();
    checkpoint.progress["closed_step"] = closed_step_;
    checkpoint.progress["validated_step"] = validated_step_;
  }
  return checkpoint;
}

}  // namespace toolkit
