#include "host/train/run_writer.hpp"

#include "host/infer/outputs.hpp"

namespace toolkit {

RunWriter::RunWriter(Session& session, const Recipe& recipe, const RunFolder& folder,
                     TrainLogOptions log)
    : session_(session),
      recipe_(recipe),
      folder_(folder),
      log_(std::move(log), session.reporter()),
      best_(folder, recipe, session.reporter()) {}

void RunWriter::save_last(const Checkpoint& checkpoint) const {
  save_checkpoint(folder_.path() / RunFolder::kLast, checkpoint);
  folder_.last_was_saved();
}

void RunWriter::save_epoch(int64_t epochs, const Checkpoint& checkpoint) const {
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
        RunFolder::kBest, to_text(best["step"]), RunFolder::kLast);
    best_is_stale_ = true;
  } else {
    best_.replace(weights);
    session_.reporter().info("With no validation, {} holds the {} weights", RunFolder::kBest,
                             weights.progress.contains("ema") ? "averaged" : "latest");
  }
}

void RunWriter::draw_sample(int64_t step, Record sample, const Json& description) const {
  sample.texts["stem"] = fmt::format("{:02}", step / recipe_.get<int64_t>("log.pictures") % 100);
  Outputs outputs(session_, {recipe_.at("overlay")}, description, folder_.path() / "samples");
  outputs.write(sample, sample);
  outputs.finish();
}

Json RunWriter::result(int64_t step, bool finished) {
  Json result{{"out", folder_.path().string()},
              {"step", step},
              {"finished", finished},
              {"last", (folder_.path() / RunFolder::kLast).string()}};
  const Json best = best_is_stale_ ? Json() : best_.progress();
  if (!best.is_null()) result["best"] = (folder_.path() / RunFolder::kBest).string();
  if (best.contains("metrics")) result["metrics"] = best["metrics"];
  return result;
}

}  // namespace toolkit
