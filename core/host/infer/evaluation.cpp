#include "host/infer/evaluation.hpp"

#include "host/base/rounding.hpp"
#include "host/data/open.hpp"
#include "host/infer/companions.hpp"
#include "host/infer/loss_totals.hpp"
#include "host/infer/results.hpp"
#include "host/pipeline/pipeline.hpp"
#include "host/report/scores.hpp"

namespace toolkit {

Evaluation::Evaluation(Session& session, const Recipe& recipe, const Network& network,
                       const Dataset& dataset)
    : session_(session),
      recipe_(recipe),
      network_(network),
      dataset_(dataset),
      alone_(session.reporter()) {
  const Json& description = network.model().description();
  if (!recipe.at("loss").is_null()) loss_.emplace(session, recipe.at("loss"), description);
  for (const Json& entry : recipe.entries("metrics"))
    metrics_.emplace_back(session, entry, description);
}

void Evaluation::share_out(World& world, Pipeline* pipeline) {
  world_ = &world;
  if (world.chain().size() > 1) pipeline_ = pipeline;
}

Json Evaluation::score(const Subset& subset, const Extras& extras) const {
  const auto& [outputs, first_stage, review, companions] = extras;
  Json scores = run(subset, subset.size(), "Evaluating",
                    {.outputs = first_stage == nullptr ? outputs : nullptr,
                     .review = review,
                     .companions = companions});
  if (scores["samples"] == 0)
    throw InputError("the split '{}' has no sample to score", subset.split);
  if (first_stage == nullptr) return scores;
  const Subset& images = first_stage->images();
  const Json second =
      run(images, images.size(), "Evaluating in the detector's boxes", {outputs, first_stage});
  for (const auto& [name, value] : second["metrics"].items())
    scores["metrics"]["det_" + name] = value;
  scores["note"] =
      "det_ scores are with the detector's boxes, and the others with ground-truth boxes";
  return scores;
}

Json Evaluation::dry_run(const Subset& subset) const {
  return run(subset, std::min(subset.size(), inference_batch_size(recipe_)), "", {});
}

struct Evaluation::Tallies {
  LossTotals losses;
  int64_t samples = 0;
  std::vector<Record> records;  ///< For each sample, each metric's.
};

void Evaluation::tally(Tallies& tallies, const Subset& subset, int64_t begin, Inference inference,
                       const Extras& extras) const {
  const FirstStage* const first_stage = extras.first_stage;
  const bool skip_bad = recipe_.get<bool>("data.skip_bad");
  inference.load = [&](int64_t index) {
    std::optional<Record> source = load_sample(session_, dataset_, subset, begin + index, skip_bad);
    if (source && first_stage != nullptr) source = first_stage->attach(*source);
    if (source && extras.companions != nullptr) source = extras.companions->attach(*source);
    return source;
  };
  if (extras.companions != nullptr) inference.combine = extras.companions->combine();
  inference.on_prediction = [&](const Record& source, const Record& prediction) {
    ++tallies.samples;
    for (const Metric& metric : metrics_)
      tallies.records.push_back(metric.tally(source, prediction));
    if (extras.review != nullptr)
      extras.review->add(source, prediction, metrics_,
                         std::span(tallies.records).last(metrics_.size()));
    if (extras.outputs == nullptr) return;
    extras.outputs->protect(source);
    extras.outputs->write(source, prediction);
  };
  inference.name_of = [&](int64_t index) { return subset.names[begin + index]; };
  if (loss_ && first_stage == nullptr) {
    inference.on_batch = [&, &loss = *loss_](const Batch& batch, const Record& network_outputs) {
      tallies.losses.add_counts(loss, batch, {});
      const Record& targets = batch.on_device ? *batch.on_device : batch.record;
      tallies.losses.add_sums(loss.sum(network_outputs, targets, {}));
      tallies.losses.add_measures(loss.measure(network_outputs, targets), batch.size());
    };
  }
  if (pipeline_ != nullptr)
    inference.forward = [&](const Record& batch) { return pipeline_->predict(batch); };
  run_inference(session_, recipe_, FrozenGraph(network_, PredictorOptions::from(recipe_)),
                inference);
  report_problems(session_, skip_bad);
}

Json Evaluation::summarize(const Tallies& tallies, const Subset& subset,
                           const Extras& extras) const {
  const auto load = [&](const std::string& name) {
    return dataset_.get(subset.split, subset.indices.at(std::ranges::find(subset.names, name) -
                                                        subset.names.begin()));
  };
  Json scores{{"metrics", Json::object()}, {"samples", tallies.samples}};
  if (loss_ && extras.first_stage == nullptr) {
    for (const auto& [name, value] : tallies.losses.terms()) scores["metrics"][name] = value;
  }
  for (size_t metric = 0; metric < metrics_.size(); ++metric) {
    std::vector<Record> own;
    for (size_t i = metric; i < tallies.records.size(); i += metrics_.size())
      own.push_back(tallies.records[i]);
    add_results(scores, metrics_[metric].summarize(own), metrics_.size());
    if (extras.review != nullptr) extras.review->add_findings(metrics_[metric], own, load);
  }
  return scores;
}

Json Evaluation::run(const Subset& subset, int64_t count, const std::string& label,
                     const Extras& extras) const {
  // Each replica takes whole batches, the same ones that a single process would make.
  const Group& replicas = world_->replicas();
  const int64_t batch_size = inference_batch_size(recipe_);
  const auto first_of = [&, batches = divide_up(count, batch_size)](int64_t replica) {
    return std::min(count, divide_up(batches * replica, replicas.size()) * batch_size);
  };
  Tallies own;
  const auto predict = [&] {
    const int64_t begin = first_of(replicas.rank());
    tally(own, subset, begin,
          {.label = label,
           .count = first_of(replicas.rank() + 1) - begin,
           .load = {},
           .on_prediction = {}},
          extras);
  };
  world_->together(
      [&] { pipeline_ != nullptr ? pipeline_->with_predictions(predict) : predict(); });

  Tallies all{own.losses.over(replicas), 0, {}};
  const Json note{{"samples", own.samples},
                  {"review", extras.review != nullptr ? extras.review->take() : Json()}};
  for (Message& share : replicas.gather({note, std::move(own.records)})) {
    all.samples += share.note["samples"].get<int64_t>();
    if (extras.review != nullptr) extras.review->merge(share.note["review"]);
    std::ranges::move(share.records, std::back_inserter(all.records));
  }
  Json scores;
  world_->together([&] {
    if (world_->leads()) scores = summarize(all, subset, extras);
  });
  return world_->all().gather_all(scores).front();
}

}  // namespace toolkit
