#include "host/infer/evaluation.hpp"

#include "host/data/open.hpp"
#include "host/infer/inference.hpp"
#include "host/report/scores.hpp"
#include "host/train/objective.hpp"

namespace toolkit {

Evaluation::Evaluation(Session& session, const Recipe& recipe, const Network& network,
                       const Dataset& dataset)
    : session_(session), recipe_(recipe), network_(network), dataset_(dataset) {
  const Json& description = network.model().description();
  if (!recipe.at("loss").is_null()) loss_.emplace(session, recipe.at("loss"), description);
  for (const Json& entry : recipe.entries("metrics"))
    metrics_.emplace_back(session, entry, description);
}

Json Evaluation::score(const Subset& subset, Outputs* outputs, const Detections* detections) const {
  Json scores = run(subset, subset.size(), "Evaluating", detections == nullptr ? outputs : nullptr);
  if (scores["samples"] == 0)
    throw InputError("the split '{}' has no sample to score", subset.split);
  if (detections == nullptr) return scores;
  const Json second =
      run(subset, subset.size(), "Evaluating in the detector's boxes", outputs, detections);
  for (const auto& [name, value] : second["metrics"].items())
    scores["metrics"]["det_" + name] = value;
  scores["note"] =
      "det_ scores are with the detector's boxes, and the others with ground-truth boxes";
  return scores;
}

Json Evaluation::rehearse(const Subset& subset) const {
  return run(subset, std::min(subset.size(), inference_batch_size(recipe_)), "", nullptr);
}

Json Evaluation::run(const Subset& subset, int64_t count, const std::string& label,
                     Outputs* outputs, const Detections* detections) const {
  const bool skip_bad = recipe_.get<bool>("data.skip_bad");
  LossTotals totals;
  std::vector<std::vector<Record>> tallies(metrics_.size());
  int64_t scored = 0;

  Inference inference{.label = label,
                      .count = count,
                      .load =
                          [&](int64_t index) {
                            std::optional<Record> source =
                                load_sample(session_, dataset_, subset, index, skip_bad);
                            if (source && detections != nullptr)
                              source = detections->attach(*source);
                            return source;
                          },
                      .on_prediction =
                          [&](const Record& source, const Record& prediction) {
                            ++scored;
                            for (size_t i = 0; i < metrics_.size(); ++i) {
                              tallies[i].push_back(metrics_[i].tally(source, prediction));
                            }
                            if (outputs != nullptr) outputs->write(source, prediction);
                          }};
  if (loss_ && detections == nullptr) {
    inference.on_batch = [&, &loss = *loss_](const Batch& batch, const Record& network_outputs) {
      totals.add_counts(loss, batch, {});
      totals.add_sums(loss.sum(network_outputs, batch.record, {}));
      totals.add_measures(loss, network_outputs, batch);
    };
  }
  run_inference(session_, recipe_, SteadyNetwork(network_), inference);
  settle_problems(session_, skip_bad);

  Json scores{{"metrics", Json::object()}, {"samples", scored}};
  if (inference.on_batch) {
    for (const auto& [name, value] : totals.terms()) scores["metrics"][name] = value;
  }
  for (size_t i = 0; i < metrics_.size(); ++i)
    add_results(scores, metrics_[i].summarize(tallies[i]));
  return scores;
}

}  // namespace toolkit
