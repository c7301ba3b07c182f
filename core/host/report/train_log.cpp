#include "host/report/train_log.hpp"

#include <cmath>

#include <fcntl.h>

#include "host/base/text.hpp"
#include "host/ops/device.hpp"
#include "host/report/scores.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// Samples and times added up, terms averaged over the samples for which they are finite, and the
/// last rate and scale.
StepReport combined(const std::vector<StepReport>& steps) {
  StepReport total;
  Terms weights;
  for (const StepReport& step : steps) {
    total.samples += step.samples;
    total.seconds += step.seconds;
    total.wait_seconds += step.wait_seconds;
    total.skipped += step.skipped;
    total.lr = step.lr;
    total.loss_scale = step.loss_scale;
    for (const auto& [name, value] : step.terms) {
      const double weight = std::isfinite(value) ? static_cast<double>(step.samples) : 0;
      term_named(total.terms, name) += weight > 0 ? value * weight : 0;
      term_named(weights, name) += weight;
    }
  }
  for (auto& [name, value] : total.terms) value /= term_named(weights, name);
  return total;
}

/// A kill or a power cut may have left half a line.
void drop_torn_line(const File& file) {
  uint64_t end = file.size();
  for (char last = 0; end > 0; --end) {
    file.read(end - 1, &last, 1);
    if (last == '\n') break;
  }
  if (end != file.size()) file.truncate(end);
}

}  // namespace

TrainLog::TrainLog(TrainLogOptions options, Reporter& reporter)
    : options_(std::move(options)),
      reporter_(reporter),
      lines_(options_.folder / run_layout::kMetrics, O_RDWR | O_CREAT | O_APPEND) {
  drop_torn_line(lines_);
  if (options_.tensorboard) events_.emplace(options_.folder);
}

bool TrainLog::ends_line(const Timeline::Place& place, int64_t every) {
  return place.iteration == place.steps_per_epoch - 1 ||
         (every > 0 && place.iteration % every == 0);
}

void TrainLog::step(int64_t step, const StepReport& report) {
  const Timeline& timeline = options_.timeline;
  const auto [phase, epoch, iteration, length] = timeline.locate(step - 1);
  if (!epoch_) {
    epoch_.emplace(fmt::format("Epoch {}/{}", epoch + 1, timeline.epochs()), length, iteration);
  }
  epoch_->update(report);
  pending_.push_back(report);
  step_ = step;

  reporter_.progress({epoch_->header(), iteration + 1, length,
                      fmt::format("loss {:.4f}{}", epoch_->loss().median(), time_left())});
  if (iteration == length - 1) {
    close_epoch();
  } else if (ends_line(timeline.locate(step - 1), options_.every)) {
    write_pending();
  }
}

std::string TrainLog::time_left() const {
  const auto steps = static_cast<double>(options_.timeline.total_steps() - step_);
  if (steps <= 0 || !epoch_) return "";
  return fmt::format(", {} of training left", format_duration(steps * epoch_->mean_seconds()));
}

void TrainLog::write_pending() {
  if (pending_.empty() || !epoch_) return;
  const StepReport total = combined(std::exchange(pending_, {}));
  reporter_.log(Level::kDetail, epoch_->line(peak_mebibytes(options_.device)));

  Json line{{"event", "step"},
            {"step", step_},
            {"epoch", epoch_of(step_)},
            {"loss", total.terms.at(0).second},
            {"lr", total.lr},
            {"samples", total.samples},
            {"seconds", total.seconds},
            {"data_seconds", total.wait_seconds},
            {"peak_mib", peak_mebibytes(options_.device)}};
  if (total.loss_scale)
    line.update({{"loss_scale", *total.loss_scale}, {"skipped", total.skipped}});
  for (size_t i = 1; i < total.terms.size(); ++i) {
    line["terms"][total.terms[i].first] = total.terms[i].second;
  }
  lines_.append(to_text(line) + "\n");

  Terms scalars = total.terms;
  scalars.emplace_back("lr", total.lr);
  scalars.emplace_back("samples_per_second", static_cast<double>(total.samples) / total.seconds);
  if (events_) events_->add(step_, "train", scalars);
}

void TrainLog::close_epoch() {
  write_pending();
  if (!epoch_) return;
  const int64_t batch_size = options_.batch_sizes.at(options_.timeline.locate(step_ - 1).phase);
  for (const std::string& line : epoch_->closing_lines(batch_size, options_.replicas)) {
    reporter_.log(Level::kDetail, line);
  }
  reporter_.info("{}: loss {:.4f}{}", epoch_->header(), epoch_->loss().global_mean(), time_left());
  epoch_.reset();
}

void TrainLog::evaluation(int64_t step, const Json& scores) {
  reporter_.info("Validation at epoch {}, step {}: {}", epoch_of(step), step,
                 format_score_line(scores));
  Json line{{"event", "eval"}, {"step", step}, {"epoch", epoch_of(step)}};
  line.update(scores);
  lines_.append(to_text(line) + "\n");

  Terms scalars;
  for (const auto& [name, value] : scores["metrics"].items()) {
    if (value.is_number()) scalars.emplace_back(name, value);
  }
  if (events_) events_->add(step, "val", scalars);
}

}  // namespace toolkit
