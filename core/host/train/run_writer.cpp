#include "host/train/run_writer.hpp"

#include "host/infer/outputs.hpp"
#include "host/recipe/places.hpp"
#include "host/report/page.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {

RunWriter::RunWriter(Session& session, const Recipe& recipe, const RunFolder& folder,
                     TrainLogOptions log)
    : session_(session),
      recipe_(recipe),
      folder_(folder),
      log_(std::move(log), session.reporter()),
      best_(folder, recipe, session.reporter()),
      history_(folder.path() / run_layout::kMetrics) {}

void RunWriter::reschedule(Timeline timeline, std::vector<int64_t> batch_sizes) {
  log_.reschedule(std::move(timeline), std::move(batch_sizes));
  folder_.write_config(recipe_.to_store());
}

void RunWriter::save_last(const Checkpoint& checkpoint) {
  if (has_saved_last_) folder_.keep_last();
  save_checkpoint(folder_.path() / run_layout::kLast, checkpoint);
  has_saved_last_ = true;
  folder_.last_was_saved();
}

void RunWriter::save_epoch(int64_t epochs, const Checkpoint& checkpoint) {
  if (is_due(epochs, recipe_.get<int64_t>("checkpoint.every"))) {
    save_checkpoint(folder_.periodic(epochs), checkpoint);
    if (const auto keep = recipe_.get<int64_t>("checkpoint.keep"); keep > 0)
      folder_.prune(epochs, keep);
  }
  save_last(checkpoint);
}

void RunWriter::offer_unscored(const Checkpoint& weights) {
  const Json& best = best_.progress();
  if (member(best, "step") == weights.progress["step"]) return;
  // Weights that were scored are not replaced by weights that were not.
  if (best.contains("metrics")) {
    session_.reporter().warn(
        "{} is from step {}; the weights since then were not validated, and are in {}",
        run_layout::kBest, to_text(best["step"]), run_layout::kLast);
    best_is_stale_ = true;
  } else {
    best_.replace(weights);
    session_.reporter().info("With no validation, {} holds the {} weights", run_layout::kBest,
                             weights.progress.contains("ema") ? "averaged" : "latest");
  }
}

void RunWriter::draw_sample(int64_t step, Record sample, const Json& description) const {
  sample.texts["stem"] = fmt::format("{:02}", step / recipe_.get<int64_t>("log.pictures") % 100);
  Outputs outputs(session_, {recipe_.at("overlay")}, description, folder_.path() / "samples");
  outputs.write(sample, sample);
  outputs.finish();
}

void RunWriter::write_report(Report report) try {
  const std::string select = recipe_.text("eval.select");
  const Json& best = best_.progress();
  if (const Json& score = member(member(best, "metrics"), select); score.is_number()) {
    report.summary.push_back(fmt::format("{} is from step {}, with {} {}.", run_layout::kBest,
                                         to_text(best["step"]), select, format_figure(score)));
  }
  // The run's folder stands for its best weights, so advice must be for those.
  report.review["notes"] = Json::array();
  for (const Json& note : member(best, "notes"))
    report.review["notes"].push_back(
        fmt::format("For {}: {}", run_layout::kBest, to_display(note)));
  report.title = fmt::format("{}: {}", recipe_.text("plugin"), short_name(folder_.path()));
  report.recipe = recipe_.to_store();
  history_.catch_up();
  report.curves = history_.charts(select);
  write_atomically(folder_.path() / run_layout::kReport, to_html(report));
} catch (...) {
  session_.reporter().warn("{} was not refreshed: {}", run_layout::kReport, current_error().what());
}

Json RunWriter::result(int64_t step, bool finished) {
  Json result{{"out", folder_.path().string()},
              {"step", step},
              {"finished", finished},
              {"last", (folder_.path() / run_layout::kLast).string()}};
  if (has_report()) result["report"] = (folder_.path() / run_layout::kReport).string();
  const Json best = best_is_stale_ ? Json() : best_.progress();
  if (!best.is_null()) result["best"] = (folder_.path() / run_layout::kBest).string();
  if (best.contains("metrics")) result["metrics"] = best["metrics"];
  return result;
}

}  // namespace toolkit
