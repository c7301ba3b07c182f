#include "host/train/training_loop.hpp"

#include <cmath>

#include "host/data/open.hpp"
#include "host/network/pretrained.hpp"
#include "host/pipeline/layout.hpp"
#include "host/report/train_log.hpp"
#include "host/train/rescale.hpp"

namespace toolkit {
namespace {

/// A dynamic loss scale has fallen from its largest to below 1/100 by then.
constexpr int64_t kMostSkippedInARow = 32;

std::string describe_compute(const World& world, const Recipe& recipe, at::Device device) {
  std::string each = device.is_cpu() ? fmt::format("{} CPU thread{}", recipe.text("threads"),
                                                   recipe.at("threads") == 1 ? "" : "s")
                                     : device.str();
  if (world.all().size() == 1) return each;
  return fmt::format("{} processes, {}", world.all().size(),
                     device.is_cpu() ? "each with " + each : "this one on " + each);
}

}  // namespace

TrainingLoop::Phase::Phase(Session& session, const World& world, const Dataset& dataset,
                           const Subset& samples, const Network& network, PhaseRecipe settings)
    : PhaseRecipe(std::move(settings)),
      loss(session, recipe.at("loss"), network.model().description()),
      loader(session, recipe, dataset, samples, network, world.replicas().rank(),
             world.replicas().size()),
      schedule(Schedule::from(recipe, loader.steps_per_epoch())) {}

TrainingLoop::TrainingLoop(Session& session, World& world, const Recipe& recipe,
                           const Dataset& dataset, const Subset& samples, Network& network)
    : session_(session),
      world_(world),
      recipe_(recipe),
      dataset_(dataset),
      samples_(samples),
      network_(network),
      model_(network.model()),
      timeline_(recipe.get<int64_t>("train.epochs")) {
  ModelState& state = model_.state();
  state.freeze(frozen_patterns(recipe, state));
  if (state.frozen_count() == state.parameter_count())
    throw InputError("the model has nothing to train; check train.freeze");
  schedule();
}

void TrainingLoop::schedule() {
  for (PhaseRecipe& settings : phase_recipes(recipe_, session_.registry())) {
    if (settings.after >= timeline_.epochs()) {
      session_.log_once(
          Level::kWarning,
          fmt::format("the run ends before the phase '{}', which begins after {} epochs",
                      settings.name, settings.after));
      continue;
    }
    const Phase& phase =
        phases_.emplace_back(session_, world_, dataset_, samples_, network_, std::move(settings));
    timeline_.add_phase(phase.after, phase.loader.steps_per_epoch());
  }
}

void TrainingLoop::reschedule() {
  const int64_t epoch = timeline_.locate(step_).epoch;
  phase_ = nullptr;
  phases_.clear();
  timeline_ = Timeline(timeline_.epochs());
  schedule();
  timeline_.shift(step_ - timeline_.first_step_of(epoch));
}

int64_t TrainingLoop::samples_at(int64_t step) const {
  return phases_[timeline_.locate(step).phase].loader.samples_per_step();
}

int64_t TrainingLoop::samples_left() const {
  int64_t count = 0;
  for (size_t i = 0; i < phases_.size(); ++i) {
    const int64_t first = std::max(step_, timeline_.first_step_of(phases_[i].after));
    const int64_t end =
        timeline_.first_step_of(i + 1 < phases_.size() ? phases_[i + 1].after : timeline_.epochs());
    count += std::max<int64_t>(end - first, 0) * phases_[i].loader.samples_per_step();
  }
  return count;
}

void TrainingLoop::describe() const {
  Reporter& reporter = session_.reporter();
  const ModelState& state = model_.state();
  const int64_t frozen = state.frozen_count();
  const Schedule& first = phases_.front().schedule;
  reporter.info("Model {}: {} parameters{}; {} epochs {} on {}", model_.info().name,
                format_count(state.parameter_count()),
                frozen > 0 ? fmt::format(", {} frozen", format_count(frozen)) : "", first.epochs,
                phases_.size() > 1 ? fmt::format("in {} phases", phases_.size())
                                   : fmt::format("of {} step{}", first.steps_per_epoch,
                                                 first.steps_per_epoch == 1 ? "" : "s"),
                describe_compute(world_, recipe_, state.device()));
  if (const Precision precision = Precision::from(recipe_, state.device());
      precision.scale || !state.device().is_cpu()) {
    reporter.info("{}", precision.text());
  }
  if (first.warmup_epochs >= static_cast<double>(first.epochs)) {
    reporter.warn(
        "the warm-up lasts the whole run, so the rate never reaches its peak; lower "
        "schedule.warmup_epochs from {}",
        first.warmup_epochs);
  }
  const auto updates = static_cast<double>(timeline_.total_steps()) *
                       std::max<double>(1, static_cast<double>(recipe_.at("train.scales").size()));
  const double left = std::pow(recipe_.get<double>("ema.decay"), updates);
  if (recipe_.get<bool>("ema.enabled") && recipe_.get<double>("ema.span") == 0 && left > 0.05) {
    reporter.warn(
        "the average will end with {:.0f}% of the initial weights; lower ema.decay to {:.4g}",
        100 * left, std::pow(0.001, 1 / updates));
  }
}

std::vector<Batch> TrainingLoop::first_batches(Phase& phase) {
  phase.loader.start(0);
  std::vector<Batch> batches = phase.loader.next();
  phase.loader.stop();
  return batches;
}

bool TrainingLoop::fits(double share) {
  return std::ranges::all_of(phases_, [&](Phase& phase) {
    const Json& training = member(phase.changes, "train");
    if (phase.after > 0 && !phase.changes.contains("transforms") &&
        !training.contains("batch_size") && !training.contains("scales")) {
      return true;
    }
    const auto scales = phase.recipe.get<std::vector<double>>("train.scales");
    Batch batch = first_batches(phase).at(0);
    upload_to_rescale(phase, batch);
    return training_step_->fits(
        phase.loss,
        rescale(std::move(batch), scales.empty() ? 1 : std::ranges::max(scales),
                recipe_.get<int64_t>("train.scale_multiple")),
        share);
  });
}

void TrainingLoop::set_up() {
  training_step_.reset();
  Phase& first = phases_.front();
  std::vector<int64_t> segments = lay_out(
      model_, world_, recipe_, TrainingStep::pipeline_options(recipe_, model_.state().device()),
      {.batch = [&] { return first_batches(first); },
       .loss = first.loss,
       .copies = TrainingStep::copies_of_parameters(recipe_)});
  model_.state().initialize(recipe_.get<int64_t>("seed"));
  training_step_ = std::make_unique<TrainingStep>(model_, world_, recipe_, std::move(segments));
}

Json TrainingLoop::progress() const {
  const Timeline::Place place = timeline_.locate(step_);
  return {{"step", step_},
          {"epochs", place.epoch},
          {"position", place.iteration * phases_[place.phase].loader.positions_per_step()},
          {"replicas", world_.replicas().size()},
          {"gpu", !model_.state().device().is_cpu()}};
}

void TrainingLoop::restore(const Checkpoint& checkpoint, const std::string& origin) {
  training_step_->restore(checkpoint.training);
  step_ = checkpoint.progress["step"];
  // On another number of ranks the steps are of another size. The run goes on from the next one to
  // begin in its epoch, and keeps its count.
  const int64_t first = timeline_.first_step_of(checkpoint.progress["epochs"]);
  const DataLoader& loader = phases_[timeline_.locate(first).phase].loader;
  const int64_t size = loader.positions_per_step();
  const int64_t iteration = (checkpoint.progress["position"].get<int64_t>() + size - 1) / size;
  timeline_.shift(step_ - first - std::min(iteration, loader.steps_per_epoch()));
  if (checkpoint.progress["replicas"] != world_.replicas().size()) {
    session_.reporter().warn(
        "the run had {} replicas and now has {}, so the result will differ from an unbroken run's",
        to_text(checkpoint.progress["replicas"]), world_.replicas().size());
  }
  if (const bool is_cpu = model_.state().device().is_cpu();
      member(checkpoint.progress, "gpu") == is_cpu) {
    session_.reporter().warn(
        "the run is now on {}, so the result will differ from an unbroken run's",
        is_cpu ? "the CPU" : "a GPU");
  }
  if (step_ > timeline_.total_steps()) {
    throw InputError("{}: it is at step {}, past the end of {} epochs; raise --epochs", origin,
                     step_, timeline_.epochs());
  }
  session_.reporter().info("Resuming after step {} of {}", step_, timeline_.total_steps());
}

void TrainingLoop::skip_done_epochs(const Tensors& training) {
  const auto done = recipe_.get<int64_t>("train.epochs_done");
  if (done == 0) return;
  if (done >= timeline_.epochs()) {
    throw InputError("{} epochs are done, which leaves none of {}; --epochs counts those too", done,
                     timeline_.epochs());
  }
  timeline_.shift(-timeline_.first_step_of(done));
  for (const auto& [name, tensor] : training_step_->state()) {
    const auto found = training.find(name);
    if (found != training.end() && found->second.sizes() == tensor.sizes())
      tensor.copy_(found->second);
  }
  session_.reporter().info(
      "Starting after epoch {} of {}, with {} tensors of the optimiser's state", done,
      timeline_.epochs(), training.size());
}

void TrainingLoop::dry_run() {
  if (!loads_data()) return;
  for (Phase& phase : phases_) first_batches(phase);
}

std::vector<int64_t> TrainingLoop::batch_sizes() const {
  std::vector<int64_t> sizes;
  sizes.reserve(phases_.size());
  for (const Phase& phase : phases_) sizes.push_back(phase.recipe.get<int64_t>("train.batch_size"));
  return sizes;
}

void TrainingLoop::rewind() {
  if (phase_ != nullptr) std::exchange(phase_, nullptr)->loader.stop();
  step_ = std::max<int64_t>(timeline_.first_step_of(0), 0);
}

TrainingLoop::Phase& TrainingLoop::enter_phase() {
  const Timeline::Place place = timeline_.locate(step_);
  Phase& phase = phases_[place.phase];
  if (phase_ == &phase) return phase;
  if (phase_ != nullptr) phase_->loader.stop();
  if (place.phase > 0) {
    training_step_->drop_graphs();
    session_.reporter().info("Phase '{}', from epoch {}: {}", phase.name, phase.after + 1,
                             to_text(phase.changes));
  }
  if (loads_data()) phase.loader.start(place.even_step(), step_ - place.even_step());
  if (!model_.state().device().is_cpu())
    session_.log_once(Level::kInfo, "The first steps take longer, while the GPU loads its kernels");
  phase_ = &phase;
  return phase;
}

Record TrainingLoop::take_step() {
  const Stopwatch watch;
  std::vector<Batch> batches;
  PendingStep taken;
  world_.together([&] {
    session_.throw_if_stopped();
    Phase& phase = enter_phase();
    if (loads_data()) batches = phase.loader.next();
    taken.report.wait_seconds = watch.seconds();
    report_problems(session_, recipe_.get<bool>("data.skip_bad"));
  });

  if (const Pipeline* pipeline = training_step_->pipeline())
    batches = pipeline->share(std::move(batches));
  training_step_->require_fit(batches);
  whole_ = false;
  taken.report.lr = phase_->schedule.rate(timeline_.locate(step_).even_step());
  update(*phase_, batches, taken);
  ++step_;
  whole_ = true;

  taken.report.seconds = watch.seconds();
  pending_.push_back(std::move(taken));
  return batches.at(0).first;
}

void TrainingLoop::upload_to_rescale(const Phase& phase, Batch& batch) const {
  batch.on_device = training_step_->upload(batch);
  // Only a loss's counts need it rescaled on the CPU too.
  if (!phase.loss.has_counts()) batch.record = {};
}

void TrainingLoop::update(const Phase& phase, std::vector<Batch> batches, PendingStep& taken) {
  const Timeline::Place place = timeline_.locate(step_);
  const StepContext step_context{.training = true,
                                 .epoch = place.epoch,
                                 .step = step_,
                                 .key = RandomKey(recipe_.get<int64_t>("seed")) / "step" / step_};
  auto scales = phase.recipe.get<std::vector<double>>("train.scales");
  if (scales.empty()) scales = {1};
  taken.logged =
      std::ranges::min_element(scales, {}, [](double scale) { return std::abs(scale - 1); }) -
      scales.begin();
  // A measure may read its outputs, and so wait for the device.
  const bool measures = model_.state().device().is_cpu() ||
                        TrainLog::ends_line(place, recipe_.get<int64_t>("log.every"));
  if (!model_.state().device().is_cpu() && scales != std::vector{1.0}) {
    for (Batch& batch : batches) upload_to_rescale(phase, batch);
  }
  for (size_t index = 0; index < scales.size(); ++index) {
    std::vector<Batch> scaled = batches;
    for (Batch& batch : scaled)
      batch =
          rescale(std::move(batch), scales[index], recipe_.get<int64_t>("train.scale_multiple"));
    taken.updates.push_back(
        training_step_->update(phase.loss, scaled, step_context / static_cast<int64_t>(index),
                               taken.report.lr, measures && index == taken.logged));
  }
}

bool TrainingLoop::should_reduce() const {
  return model_.state().device().is_cpu() ||
         TrainLog::ends_line(timeline_.locate(step_ - 1), recipe_.get<int64_t>("log.every"));
}

StepReport TrainingLoop::reduce_step(const PendingStep& taken, int64_t step) {
  const Stopwatch watch;
  StepReport report = taken.report;
  for (const Update& update : taken.updates) {
    const LossTotals totals = update.objective.reduce(world_.all());
    const Terms terms = totals.terms();
    if (&update == &taken.updates[taken.logged]) {
      report.terms = terms;
      report.samples = totals.samples();
    }
    const bool skipped = update.skipped.defined() && update.skipped.item<float>() > 0;
    skipped_in_a_row_ = skipped ? skipped_in_a_row_ + 1 : 0;
    if (!std::isfinite(terms.front().second)) {
      world_.together([&] {
        const std::string fault = update.objective.fault();
        if (fault.empty()) return;
        if (!skipped || skipped_in_a_row_ >= kMostSkippedInARow) throw Failure("{}", fault);
        session_.reporter().warn("{}", fault);
      });
    }
    if (update.scale.defined()) report.loss_scale = update.scale.item<double>();
    if (!skipped) continue;
    ++report.skipped;
    session_.reporter().info("Step {} was skipped, as it was not finite; the loss scale is {}",
                             step, update.scale.item<double>());
    if (skipped_in_a_row_ < kMostSkippedInARow) continue;
    world_.together([&] {
      throw Failure(
          "the gradients were not finite {} times in a row, up to step {}; try "
          "--loss-scale dynamic, --amp-type bfloat16 or a lower --lr",
          skipped_in_a_row_, step);
    });
  }
  const double waited = watch.seconds();
  report.seconds += waited;
  check_starvation({.all = report.seconds, .for_data = report.wait_seconds, .for_device = waited});
  return report;
}

void TrainingLoop::check_starvation(const StarvationCheck::Seconds& step) {
  if (model_.state().device().is_cpu() || phase_ == nullptr || !loads_data()) return;
  const std::optional<double> share = starvation_.add(step);
  if (!share) return;
  const std::string slowest = phase_->loader.transforms().slowest();
  session_.reporter().info(
      "The {} workers cannot keep the GPU busy, and {:.0f}% of the time goes into waiting for "
      "them{}. Give the run more cores, or keep decoded samples with --set data.cache=MIB",
      worker_count(recipe_), 100 * *share,
      slowest.empty() ? "" : "; the slowest transform is " + slowest);
}

std::vector<StepReport> TrainingLoop::reduce() {
  const std::vector<PendingStep> steps = std::exchange(pending_, {});
  std::vector<StepReport> reports;
  reports.reserve(steps.size());
  whole_ = false;
  for (const PendingStep& taken : steps)
    reports.push_back(reduce_step(taken, step_ - std::ssize(steps) + std::ssize(reports) + 1));
  whole_ = true;
  return reports;
}

}  // namespace toolkit
