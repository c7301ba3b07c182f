#include "host/train/trainer.hpp"

#include "host/data/open.hpp"
#include "host/train/objective.hpp"
#include "host/train/profiler.hpp"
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

}  // namespace

Trainer::Phase::Phase(const Trainer& trainer, PhaseRecipe settings)
    : PhaseRecipe(std::move(settings)),
      loss(trainer.session_, recipe.at("loss"), trainer.network_.model().description()),
      feed(trainer.session_, recipe, trainer.dataset_, trainer.plan_.train, trainer.network_),
      schedule(Schedule::from(recipe, feed.steps_per_epoch())) {}

Trainer::Trainer(Session& session, const Recipe& recipe, const Dataset& dataset,
                 const SplitPlan& plan)
    : session_(session),
      recipe_(recipe),
      dataset_(dataset),
      plan_(plan),
      network_(session, recipe, dataset.description()),
      evaluation_(session, recipe, network_, dataset),
      timeline_(recipe.get<int64_t>("train.epochs")),
      optimizer_(OptimizerOptions::from(recipe), prepare_parameters(state(), recipe)) {
  for (PhaseRecipe& settings : phase_recipes(recipe, session.registry())) {
    if (settings.after >= timeline_.epochs()) {
      session.reporter().warn("the run ends before the phase '{}', which begins after {} epochs",
                              settings.name, settings.after);
      continue;
    }
    const Phase& phase = phases_.emplace_back(*this, std::move(settings));
    timeline_.add_phase(phase.after, phase.feed.steps_per_epoch());
  }

  int64_t trainable = 0;
  for (const Slot* parameter : state().trainable()) trainable += parameter->value.numel();
  const int64_t frozen = state().parameter_count() - trainable;
  const Schedule& first = phases_.front().schedule;
  session.reporter().info("Model {}: {} parameters{}; {} epochs {} on {} CPU threads",
                          network_.model().info().name, format_count(state().parameter_count()),
                          frozen > 0 ? fmt::format(", {} frozen", format_count(frozen)) : "",
                          first.epochs,
                          phases_.size() > 1 ? fmt::format("in {} phases", phases_.size())
                                             : fmt::format("of {} steps", first.steps_per_epoch),
                          recipe.text("threads"));
  if (first.warmup_epochs >= static_cast<double>(first.epochs)) {
    session.reporter().warn(
        "the warm-up lasts the whole run, so the rate never reaches its peak; lower "
        "schedule.warmup_epochs from {}",
        first.warmup_epochs);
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
                     step_, timeline_.epochs());
  }
  session_.reporter().info("Resuming after step {} of {}", step_, total_steps());
}

void Trainer::skip_done_epochs(const Tensors& training) {
  const auto done = recipe_.get<int64_t>("train.epochs_done");
  if (done == 0) return;
  if (done >= timeline_.epochs()) {
    throw InputError("{} epochs are done, which leaves none of {}; --epochs counts those too", done,
                     timeline_.epochs());
  }
  step_ = closed_step_ = validated_step_ = first_step();
  int64_t taken = 0;
  for (const auto& [name, tensor] : optimizer_.state()) {
    const auto found = training.find(name);
    if (found == training.end() || found->second.sizes() != tensor.sizes()) continue;
    tensor.copy_(found->second);
    ++taken;
  }
  session_.reporter().info("Starting after epoch {} of {}, with {} of the optimiser's {} tensors",
                           done, timeline_.epochs(), taken, optimizer_.state().size());
}

void Trainer::rehearse() {
  for (Phase& phase : phases_) {
    phase.feed.start(0);
    phase.feed.next();
    phase.feed.stop();
  }
  if (recipe_.get<int64_t>("log.pictures") > 0 && recipe_.at("overlay").is_null())
    throw InputError("log.pictures: the recipe has no overlay.use to draw with");
  if (!validates()) return;
  detections_ = Detections::for_subset(session_, recipe_, dataset_, plan_.val, true);
  Json scores = evaluation_.rehearse(plan_.val);
  const Json metrics = scores["metrics"];
  for (const auto& [name, value] : metrics.items()) {
    if (detections_) scores["metrics"]["det_" + name] = value;
  }
  BestCheckpoints::require_scores(recipe_, scores);
}

Json Trainer::run(const RunFolder& folder, const Limits& limits, const Stopwatch& clock) {
  Reporter& reporter = session_.reporter();
  std::vector<int64_t> batch_sizes;
  batch_sizes.reserve(phases_.size());
  for (const Phase& phase : phases_)
    batch_sizes.push_back(phase.recipe.get<int64_t>("train.batch_size"));
  Run run{.folder = folder,
          .log = {{.folder = folder.path(),
                   .timeline = timeline_,
                   .batch_sizes = batch_sizes,
                   .every = recipe_.get<int64_t>("log.every"),
                   .tensorboard = recipe_.get<bool>("log.tensorboard")},
                  reporter},
          .best = {folder, recipe_, reporter}};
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
  const Json best = run.best_is_stale ? Json() : run.best.progress();
  if (!best.is_null()) result["best"] = (folder.path() / RunFolder::kBest).string();
  if (best.contains("metrics")) result["metrics"] = best["metrics"];
  return result;
}

Trace Trainer::profile(int64_t warm_up) {
  const auto step = [&] {
    session_.throw_if_stopped();
    if (step_ == total_steps()) {
      if (phase_ != nullptr) std::exchange(phase_, nullptr)->feed.stop();
      step_ = 0;
    }
    take_step();
  };
  for (int64_t done = 1; done <= warm_up; ++done) {
    step();
    session_.reporter().progress({"Warming up", done, warm_up});
  }
  return trace_of("step", step);
}

void Trainer::loop(Run& run, const Limits& limits, const Stopwatch& clock) {
  const int64_t end =
      first_step() + std::min(total_steps() - first_step(), limits.steps.value_or(total_steps()));
  const double minutes = recipe_.get<double>("checkpoint.minutes");
  while (true) {
    if (timeline_.locate(step_).iteration == 0 && closed_step_ != step_) finish_epoch(run);
    if (step_ >= end || (limits.seconds && clock.seconds() >= *limits.seconds)) break;
    if (minutes > 0 && run.since_saved.seconds() > minutes * 60) save_last(run);
    session_.throw_if_stopped();
    const auto [report, sample] = take_step();
    run.log.step(step_, report);
    if (is_due(step_, recipe_.get<int64_t>("log.pictures"))) draw_sample(run, sample);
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
  if (step_ == 0 || validates() || member(run.best.progress(), "step") == step_) return;
  // Weights that were scored are not replaced by weights that were not.
  if (run.best.progress().contains("metrics")) {
    session_.reporter().warn(
        "{} is from step {}; the weights since then were not validated, and are in {}",
        RunFolder::kBest, to_text(run.best.progress()["step"]), RunFolder::kLast);
    run.best_is_stale = true;
  } else {
    run.best.replace(snapshot(false));
    session_.reporter().info("With no validation, {} holds the latest weights", RunFolder::kBest);
  }
}

Trainer::Phase& Trainer::enter_phase() {
  const Timeline::Place place = timeline_.locate(step_);
  Phase& phase = phases_[place.phase];
  if (phase_ == &phase) return phase;
  if (phase_ != nullptr) phase_->feed.stop();
  if (place.phase > 0) {
    session_.reporter().info("Phase '{}', from epoch {}: {}", phase.name, phase.after + 1,
                             to_text(phase.changes));
  }
  phase.feed.start(place.even_step(), step_ - place.even_step());
  phase_ = &phase;
  return phase;
}

std::pair<StepReport, Record> Trainer::take_step() {
  const Stopwatch watch;
  const Timeline::Place place = timeline_.locate(step_);
  Phase& phase = enter_phase();
  const std::vector<Batch> batches = phase.feed.next();
  StepReport report{
      .terms = {}, .lr = phase.schedule.rate(place.even_step()), .wait_seconds = watch.seconds()};
  settle_problems(session_, recipe_.get<bool>("data.skip_bad"));

  within_step_ = true;
  const Moment moment{.training = true,
                      .epoch = place.epoch,
                      .step = step_,
                      .key = RandomKey(recipe_.get<int64_t>("seed")) / "step" / step_};
  report.terms = update(phase, batches, moment, report.lr);
  ++step_;
  within_step_ = false;

  for (const Batch& batch : batches) report.samples += batch.size();
  report.seconds = watch.seconds();
  return {std::move(report), batches.at(0).first};
}

/// The newest hundred are kept.
void Trainer::draw_sample(const Run& run, Record sample) const {
  sample.texts["stem"] = fmt::format("{:02}", step_ / recipe_.get<int64_t>("log.pictures") % 100);
  Outputs outputs(session_, {recipe_.at("overlay")}, network_.model().description(),
                  run.folder.path() / "samples");
  outputs.write(sample, sample);
  outputs.finish();
}

/// Returns the loss at the scale nearest to 1.
Terms Trainer::update(const Phase& phase, const std::vector<Batch>& batches, const Moment& moment,
                      double lr) {
  auto scales = phase.recipe.get<std::vector<double>>("train.scales");
  if (scales.empty()) scales = {1};
  const auto multiple = recipe_.get<int64_t>("train.scale_multiple");
  const auto logged =
      std::ranges::min_element(scales, {}, [](double scale) { return std::abs(scale - 1); });
  Terms result;
  for (auto scale = scales.begin(); scale != scales.end(); ++scale) {
    std::vector<Batch> scaled = batches;
    for (Batch& batch : scaled) batch = rescale(std::move(batch), *scale, multiple);
    Terms terms = accumulate_gradients(network_.model(), phase.loss, scaled,
                                       moment / (scale - scales.begin()));
    optimizer_.step(lr);
    if (scale == logged) result = std::move(terms);
  }
  return result;
}

void Trainer::finish_epoch(Run& run) {
  const int64_t epochs = timeline_.locate(step_).epoch;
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
  const Json scores = evaluation_.score(plan_.val, nullptr, detections_.get());
  run.log.evaluation(step_, scores);
  run.best.offer(scores, snapshot(false));
  validated_step_ = step_;
}

void Trainer::save_last(Run& run) {
  save_checkpoint(run.folder.path() / RunFolder::kLast, snapshot(true));
  run.folder.last_was_saved();
  run.saved_step = step_;
  run.since_saved = {};
}

Checkpoint Trainer::snapshot(bool resumable) const {
  Checkpoint checkpoint{.recipe = recipe_.tree(),
                        .description = dataset_.description(),
                        .progress = {{"step", step_},
                                     {"epochs", timeline_.locate(step_).epoch},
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
