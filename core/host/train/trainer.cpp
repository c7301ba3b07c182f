#include "host/train/trainer.hpp"

#include <c10/util/ScopeExit.h>

#include "host/data/stored_plan.hpp"
#include "host/network/load.hpp"
#include "host/network/pretrained.hpp"
#include "host/ops/replay_check.hpp"
#include "host/recipe/places.hpp"
#include "host/train/batch_fit.hpp"
#include "host/train/profiler.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

Network& placed_on(at::Device device, Network& network) {
  network.model().state().place_on(device);
  return network;
}

/// On the first partition, all the partitions' tensors.
Tensors gathered(const Group& chain, const Tensors& own) {
  Record record;
  for (const auto& [name, tensor] : own) record.fields.push_back({name, tensor});
  Tensors all;
  for (const Message& message : chain.gather({.records = {record}})) {
    for (const Field& field : message.records.at(0).fields) all[field.name] = field.tensor;
  }
  return all;
}

/// In a recipe, every path is absolute.
Json without_paths(Json tree) {
  if (tree.is_string() && tree.get<std::string>().starts_with('/')) return "a path";
  if (!tree.is_structured()) return tree;
  for (Json& value : tree) value = without_paths(std::move(value));
  return tree;
}

/// A gradient can overflow while the loss is still finite.
void require_finite(const Tensors& weights, int64_t step) {
  for (const auto& [name, tensor] : weights) {
    if (is_all_finite(tensor)) continue;
    throw Failure(
        "'{}' is not finite after step {}, so the checkpoints were left as they were; try a lower "
        "--lr or --set train.clip_norm=10",
        name, step);
  }
}

}  // namespace

Trainer::Trainer(Session& session, World& world, Recipe& recipe, const Dataset& dataset,
                 const SplitPlan& plan, at::Device device)
    : session_(session),
      world_(world),
      recipe_(recipe),
      dataset_(dataset),
      plan_(plan),
      network_(session, recipe, dataset.description()),
      validation_(session, world, recipe, network_, dataset, plan.val),
      loop_(session, world, recipe, dataset, plan.train, placed_on(device, network_)) {}

void Trainer::begin(const std::optional<ResumePoint>& resume) {
  // Before the exchanges whose number and sizes depend on these.
  require_same({{"samples", plan_.fingerprint()},
                {"step", resume ? resume->checkpoint().progress["step"] : Json("none")}});
  require_same(without_paths(without_keys(recipe_.tree(), Trait::kPerRank)));
  loop_.set_up();
  if (!network_.model().state().device().is_cpu())
    fit_batches(session_, world_, recipe_, loop_, resume.has_value());
  validation_.share_out(loop_.training_step().pipeline());
  if (resume) {
    world_.together([&] { restore(resume->checkpoint(), resume->given()); });
  } else {
    // So that a download happens once.
    world_.leader_first([&] {
      loop_.skip_done_epochs(load_pretrained(session_, recipe_, network_.model(), &backbone_));
    });
    loop_.training_step().begin();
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
  load_weights(network_.model().state(), checkpoint.model, Coverage::kWhole, origin,
               session_.reporter());
  loop_.restore(checkpoint, origin);
  backbone_ = member(checkpoint.progress, "backbone");
  closed_step_ = checkpoint.progress["closed_step"];
  validated_step_ = checkpoint.progress["validated_step"];
}

/// Ranks that were started by hand may have been given different flags, data or checkpoints.
void Trainer::require_same(const Json& own) {
  const Json first = world_.all().gather_all(own).front();
  world_.together([&] {
    if (const Strings keys = changed_keys(first, own); !keys.empty()) {
      throw InputError(
          "its {} is not rank 0's; give every rank the same flags, data and checkpoint",
          keys.front());
    }
  });
}

void Trainer::dry_run() {
  world_.together([&] {
    loop_.dry_run();
    if (recipe_.get<int64_t>("log.pictures") > 0 && recipe_.at("overlay").is_null())
      throw InputError("log.pictures: the recipe has no overlay.use to draw with");
  });
  if (validates()) validation_.dry_run();
}

void Trainer::pace(const Stopwatch& clock, std::optional<double> budget) {
  const double seconds = pacer_
                             .emplace(session_, world_, recipe_, loop_,
                                      validates() ? plan_.val.size() : 0, clock, budget)
                             .start(network_.model().state(), validation_.seconds_of_windows());
  const int64_t samples = loop_.samples_left();
  world_.info("Expected time: {}{}, for {} samples, which are {:.3g} passes over the data",
              recipe_.get<int64_t>("train.patience") > 0 ? "at most " : "",
              format_duration(seconds), format_count(samples),
              static_cast<double>(samples) / static_cast<double>(plan_.train.size()));
  if (budget && seconds > 1.1 * *budget) {
    world_.warn("--budget is too short for {} epochs of even one step; lower --epochs",
                loop_.timeline().epochs());
  }
}

bool Trainer::save_if_new(const RunFolder* folder) {
  if (!world_.all().any(folder != nullptr && !fs::exists(folder->path() / run_layout::kLast)))
    return false;
  with_snapshot(Contents::kResumable, [&](const Checkpoint& checkpoint) {
    save_checkpoint(folder->path() / run_layout::kLast, checkpoint);
  });
  return true;
}

Json Trainer::run(const RunFolder* folder, const Limits& limits, const Stopwatch& clock) {
  if (folder != nullptr) {
    writer_ = std::make_unique<RunWriter>(
        session_, recipe_, *folder,
        TrainLogOptions{.folder = folder->path(),
                        .timeline = loop_.timeline(),
                        .batch_sizes = loop_.batch_sizes(),
                        .every = recipe_.get<int64_t>("log.every"),
                        .tensorboard = recipe_.get<bool>("log.tensorboard"),
                        .replicas = world_.replicas().size(),
                        .device = network_.model().state().device()});
  }
  const std::string how_to_resume =
      "continue with: toolkit-train --resume " +
      shell_word(world_.all().gather_all(folder != nullptr ? folder->path().string() : "").front());
  const int64_t first_step = step();
  try {
    loop(limits, clock);
  } catch (...) {
    const Error error = current_error();
    try {
      if (loop_.is_whole() && world_.is_in_step()) save_on_leaving();
      if (writer_) writer_->log().close_epoch();
    } catch (...) {
      if (error.status() == TK_CANCELLED) throw;
      world_.warn("the latest steps could not be saved: {}", current_error().what());
    }
    write_report();
    if (error.status() != TK_CANCELLED) {
      world_.info("Once the fault is mended, {}", how_to_resume);
      throw;
    }
    throw Cancelled("interrupted after step {} of {}; {}", step(), total_steps(), how_to_resume);
  }

  if (!validates() || validated_step_ != step()) write_report();
  report_partitions(step() - first_step);
  const bool finished = step() == total_steps() || stopped_early_;
  if (stopped_early_) {
    world_.info(
        "Stopped early, after step {} of {}, as {} has not improved for {} epochs; this took {}",
        step(), total_steps(), recipe_.text("eval.select"), recipe_.text("train.patience"),
        format_duration(clock.seconds()));
  } else if (finished) {
    world_.info("Finished {} steps; this took {}", step(), format_duration(clock.seconds()));
  } else {
    world_.info("Stopped at the limit, after step {} of {}; {}", step(), total_steps(),
                how_to_resume);
  }
  return writer_ ? writer_->result(step(), finished) : Json();
}

void Trainer::write_report() {
  if (!writer_ || !recipe_.get<bool>("log.report")) return;
  // An earlier process's is up to date, and has a validation to show.
  if (validated_.scores.is_null() && step() > 0 && validated_step_ == step() &&
      writer_->has_report())
    return;
  const std::string data = short_name(recipe_.text("data.path"));
  Strings summary{fmt::format("Step {} of {}, training on {} samples of {}.", format_count(step()),
                              format_count(total_steps()), format_count(plan_.train.size()),
                              data.empty() ? "synthetic data" : data)};
  if (!validated_.scores.is_null()) {
    summary.push_back(
        fmt::format("The scores and pictures are of {} validation samples at step {}.",
                    format_count(validated_.scores["samples"]), format_count(validated_step_)));
  }
  writer_->write_report({.title = "",
                         .summary = summary,
                         .description = dataset_.description(),
                         .scores = validated_.scores,
                         .review = validated_.review});
}

void Trainer::report_partitions(int64_t steps) {
  if (world_.chain().size() == 1 || steps == 0) return;
  const std::vector<Json> partitions = world_.chain().gather_all(
      Json::array({loop_.training_step().pipeline()->busy_seconds() / static_cast<double>(steps),
                   peak_mebibytes(network_.model().state().device())}));
  for (size_t index = 0; index < partitions.size(); ++index) {
    world_.info("Partition {} computed for {:.3f} s a step, and its peak memory was {} MiB", index,
                partitions[index][0].get<double>(), partitions[index][1].get<int64_t>());
  }
}

Trace Trainer::profile(int64_t warm_up) {
  const auto take_step = [&] {
    if (step() == total_steps()) loop_.rewind();
    loop_.take_step();
    loop_.reduce();
  };
  for (int64_t done = 1; done <= warm_up; ++done) {
    take_step();
    session_.reporter().progress({"Warming up", done, warm_up});
  }
  return trace_of("step", take_step);
}

void Trainer::loop(const Limits& limits, const Stopwatch& clock) {
  const double minutes = recipe_.get<double>("checkpoint.minutes");
  while (true) {
    if (loop_.timeline().locate(step()).iteration == 0 && closed_step_ != step()) finish_epoch();
    stopped_early_ = has_lost_patience();
    if (stopped_early_) break;
    const int64_t end = std::min(total_steps(), limits.steps.value_or(total_steps()));
    // Rank 0 keeps the time.
    const Json due =
        world_.all()
            .gather_all(
                {{"end", step() >= end || (limits.seconds && clock.seconds() >= *limits.seconds)},
                 {"save", minutes > 0 && since_saved_.seconds() > minutes * 60}})
            .front();
    if (due["end"]) break;
    if (due["save"]) save_last();
    const Stopwatch watch;
    const Record sample = loop_.take_step();
    if (loop_.should_reduce()) log_steps();
    if (pacer_) pacer_->add_step(watch.seconds());
    if (is_due(step(), recipe_.get<int64_t>("log.pictures")))
      write([&] { writer_->draw_sample(step(), sample, network_.model().description()); });
  }
  log_steps();
  write([&] { writer_->log().close_epoch(); });
  if (step() > 0 && validates() && validated_step_ != step()) {
    validate();
    saved_step_.reset();
  }
  save_on_leaving();
}

void Trainer::log_steps() {
  const std::vector<StepReport> reports = loop_.reduce();
  if (reports.empty()) return;
  write([&] {
    int64_t number = step() - std::ssize(reports);
    for (const StepReport& report : reports) writer_->log().step(++number, report);
  });
}

void Trainer::write(const std::function<void()>& work) {
  world_.together([&] {
    if (world_.leads()) work();
  });
}

void Trainer::finish_epoch() {
  const int64_t epochs = loop_.timeline().locate(step()).epoch;
  if (validates() && is_due(epochs, recipe_.get<int64_t>("eval.every"))) {
    const Stopwatch watch;
    validate();
    if (pacer_) pacer_->add_validation(watch.seconds());
  }
  closed_step_ = step();
  if (pacer_ && pacer_->correct())
    write([&] { writer_->reschedule(loop_.timeline(), loop_.batch_sizes()); });
  const Stopwatch watch;
  with_snapshot(Contents::kResumable,
                [&](const Checkpoint& checkpoint) { writer_->save_epoch(epochs, checkpoint); });
  if (pacer_) pacer_->add_checkpoint(watch.seconds());
}

bool Trainer::has_lost_patience() {
  const auto patience = recipe_.get<int64_t>("train.patience");
  const Timeline::Place place = loop_.timeline().locate(step());
  if (patience == 0 || step() == 0 || validated_step_ != step() || place.iteration != 0 ||
      step() == total_steps()) {
    return false;
  }
  const Json best = world_.all().gather_all(writer_ ? writer_->best_epoch() : Json()).front();
  return best.is_number() && place.epoch - best.get<int64_t>() >= patience;
}

void Trainer::validate() {
  const bool only_average = recipe_.get<bool>("ema.enabled") && recipe_.get<bool>("ema.only");
  Validation::Result own;
  Validation::Result averaged;
  if (!only_average) own = validation_.score(loop_.progress());
  with_average([&] { averaged = validation_.score(loop_.progress()); });
  Validation::Result shown = only_average ? averaged : own;
  if (!only_average) {
    for (const auto& [name, value] : member(averaged.scores, "metrics").items())
      shown.scores["metrics"]["ema_" + name] = value;
  }
  write([&] { writer_->log().evaluation(step(), shown.scores); });
  if (!only_average) offer(Contents::kWeights, own);
  with_average([&] { offer(Contents::kAverage, averaged); });
  validated_step_ = step();
  validated_ = std::move(shown);
  write_report();
}

void Trainer::offer(Contents contents, const Validation::Result& result) {
  with_snapshot(contents, [&](Checkpoint weights) {
    // A metric's notes, and its threshold, hold for these weights alone, and go with them.
    const Json& review = result.review;
    if (!member(review, "notes").empty()) weights.progress["notes"] = review["notes"];
    if (recipe_.get<bool>("eval.choose_threshold") && review.contains("score_threshold"))
      weights.recipe["predict"]["score_threshold"] = review["score_threshold"];
    writer_->offer(result.scores, weights);
  });
}

void Trainer::save_last() {
  with_snapshot(Contents::kResumable,
                [&](const Checkpoint& checkpoint) { writer_->save_last(checkpoint); });
}

void Trainer::save_on_leaving() {
  log_steps();
  if (saved_step_ != step()) save_last();
  if (step() == 0 || validates()) return;
  const auto keep = [&](const Checkpoint& weights) { writer_->offer_unscored(weights); };
  if (loop_.training_step().average() == nullptr) with_snapshot(Contents::kWeights, keep);
  with_average([&] { with_snapshot(Contents::kAverage, keep); });
}

void Trainer::with_average(const std::function<void()>& work) {
  WeightAverage* const average = loop_.training_step().average();
  if (average == nullptr) return;
  average->swap();
  const auto swap_back = c10::make_scope_exit([average] { average->swap(); });
  work();
}

void Trainer::with_snapshot(Contents contents, const std::function<void(const Checkpoint&)>& use) {
  log_steps();
  const bool resumable = contents == Contents::kResumable;
  Checkpoint checkpoint{.recipe = recipe_.to_store(),
                        .description = dataset_.description(),
                        .progress = loop_.progress(),
                        .model = {}};
  checkpoint.progress.update(plan_to_store(plan_));
  checkpoint.progress["resumable"] = resumable;
  if (!backbone_.is_null()) checkpoint.progress["backbone"] = backbone_;
  if (contents == Contents::kAverage) checkpoint.progress["ema"] = true;
  if (resumable)
    checkpoint.progress.update(
        {{"closed_step", closed_step_}, {"validated_step", validated_step_}});
  if (world_.replicas().rank() == 0) {
    checkpoint.model = gathered(world_.chain(), network_.model().state().tensors());
    if (resumable) checkpoint.training = gathered(world_.chain(), loop_.training_step().state());
  }
  write([&] {
    require_finite(checkpoint.model, step());
    use(checkpoint);
  });
  if (!resumable) return;
  saved_step_ = step();
  since_saved_ = {};
}

}  // namespace toolkit
