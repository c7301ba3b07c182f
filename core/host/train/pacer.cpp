#include "host/train/pacer.hpp"

#include <cmath>

namespace toolkit {
namespace {

/// The first steps are timed for this share of the run, within these seconds.
constexpr double kTimedShare = 0.005;
constexpr double kLeastTimed = 0.5;
constexpr double kMostTimed = 10;
/// The share of a budget by which a run may be about to miss it, before it is corrected.
constexpr double kToleratedMiss = 0.02;
/// Until one has been timed: what validating a sample costs, against training on it.
constexpr double kValidationCost = 0.4;

}  // namespace

Pacer::Pacer(Session& session, World& world, Recipe& recipe, TrainingLoop& loop,
             int64_t validation_samples, const Stopwatch& clock, std::optional<double> budget)
    : session_(session),
      world_(world),
      recipe_(recipe),
      loop_(loop),
      validation_samples_(validation_samples),
      clock_(clock),
      budget_(budget) {}

double Pacer::start(const ModelState& state, double least_validation) {
  Tensors changing = state.tensors();
  changing.merge(loop_.training_step().state());
  Tensors before;
  for (const auto& [name, tensor] : changing) before[name] = tensor.clone();

  const int64_t epoch = loop_.timeline().locate(loop_.step()).epoch;
  const auto take_step = [&] {
    if (loop_.timeline().locate(loop_.step()).epoch != epoch) loop_.rewind();
    loop_.take_step();
    loop_.reduce();
  };
  const auto all_samples = static_cast<double>(loop_.samples_left());
  take_step();  // The first also pays for memory, and on a GPU for choosing kernels.
  if (!state.device().is_cpu()) take_step();  // The second pays for capturing graphs.
  const Stopwatch watch;
  int64_t samples = 0;
  for (bool is_enough = false; !is_enough;) {
    take_step();
    samples += loop_.samples_at(loop_.step() - 1);
    pace_.sample = watch.seconds() / static_cast<double>(samples);
    const double run = budget_.value_or(pace_.sample * all_samples);
    const double wanted = std::clamp(run * kTimedShare, kLeastTimed, kMostTimed);
    is_enough = world_.all().gather_all(watch.seconds() >= wanted).front() == true;
  }
  pace_.validation = std::max(
      least_validation, kValidationCost * pace_.sample * static_cast<double>(validation_samples_));

  loop_.rewind();
  for (const auto& [name, tensor] : changing) tensor.copy_(before.at(name));
  if (budget_) fit(0);
  return clock_.seconds() + pace_.seconds_for(work_left());
}

void Pacer::add_step(double seconds) {
  epoch_seconds_ += seconds;
  epoch_samples_ += loop_.samples_at(loop_.step() - 1);
}

bool Pacer::correct() {
  if (!budget_ || epoch_samples_ == 0 || work_left().epochs == 0) return false;
  const double latest =
      std::exchange(epoch_seconds_, 0) / static_cast<double>(std::exchange(epoch_samples_, 0));
  pace_.sample = (pace_.sample + 2 * latest) / 3;
  return fit(kToleratedMiss);
}

WorkLeft Pacer::work_left() const {
  const int64_t done = loop_.timeline().locate(loop_.step()).epoch;
  const int64_t epochs = loop_.timeline().epochs();
  const auto every = recipe_.get<int64_t>("eval.every");
  const int64_t before_last = every > 0 ? (epochs - 1) / every - done / every : 0;
  return {.epochs = epochs - done,
          .samples = loop_.samples_left(),
          .validations = validation_samples_ > 0 ? before_last + 1 : 0,
          .samples_per_step = loop_.samples_at(loop_.step())};
}

bool Pacer::fit(double tolerance) {
  const WorkLeft work = work_left();
  const double budget = budget_.value_or(0);
  const double left = budget * (1 - kToleratedMiss) - clock_.seconds();
  const bool misses = std::abs(pace_.seconds_for(work) - left) >= tolerance * budget;
  const int64_t samples =
      world_.all().gather_all(misses ? pace_.epoch_samples_for(work, left) : 0).front();
  if (samples == 0 || (loop_.step() > 0 && samples * work.epochs == work.samples)) return false;
  const int64_t done = loop_.step() == 0 ? 0 : loop_.timeline().epochs() - work.epochs;
  recipe_ = {with_epoch_samples(recipe_.tree(), done, samples), session_.registry()};
  loop_.reschedule();
  return true;
}

}  // namespace toolkit
