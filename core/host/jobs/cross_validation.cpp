#include "host/jobs/cross_validation.hpp"

#include "host/data/open.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/review.hpp"
#include "host/jobs/scored_data.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/report/report.hpp"
#include "host/report/scores.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// What is tried on the predictions. Where classes are filtered one by one, each one's score shows
/// what that does to it alone.
enum Trial : uint8_t { kPlain = 0, kForeground = 1, kEachClass = 2, kTrials = 4 };

Json filter_entry(const std::string& name, bool foreground, const Json& classes) {
  return {{"use", name}, {"foreground", foreground}, {"classes", classes}};
}

/// One fold's network, and the samples that it did not train on.
class HeldOutFold {
 public:
  HeldOutFold(Session& session, const fs::path& folder, const Json& compute)
      : session_(session),
        trained_(session, {folder, "", compute}, TrainedNetwork::Use::kScoring),
        recipe_(recipe_for_data(session, trained_, compute)),
        dataset_(open_dataset(session, recipe_, trained_.description())),
        network_(session, recipe_, dataset_->description()),
        subset_(choose_subset(*dataset_, recipe_, trained_, "", session.reporter())) {
    trained_.move_into(network_);
  }

  const Recipe& recipe() const { return recipe_; }
  const Json& description() const { return network_.model().description(); }

  void predict(const decltype(Inference::on_prediction)& take) const {
    const bool skip_bad = recipe_.get<bool>("data.skip_bad");
    run_inference(
        session_, recipe_, FrozenGraph(network_, PredictorOptions::from(recipe_)),
        {.label = "Predicting what was held out",
         .count = subset_.size(),
         .load = [&](int64_t i) { return load_sample(session_, *dataset_, subset_, i, skip_bad); },
         .on_prediction = take});
    report_problems(session_, skip_bad);
  }

 private:
  Session& session_;
  TrainedNetwork trained_;
  Recipe recipe_;
  std::unique_ptr<Dataset> dataset_;
  Network network_;
  Subset subset_;
};

/// The scores of all folds' predictions, as they are and under each trial.
class PooledScores {
 public:
  PooledScores(Session& session, const HeldOutFold& first)
      : recipe_(first.recipe()),
        filter_name_(recipe_.text("eval.postprocessing")),
        review_(session, recipe_, first.description(), /*with_scores=*/true) {
    for (const Json& entry : recipe_.entries("metrics"))
      metrics_.emplace_back(session, entry, first.description());
    for (int trial = kForeground; !filter_name_.empty() && trial < kTrials; ++trial) {
      const Json classes =
          (trial & kEachClass) != 0 ? first.description()["classes"] : Json::array();
      filters_.emplace_back(session,
                            filter_entry(filter_name_, (trial & kForeground) != 0, classes),
                            first.description());
    }
  }

  void add(const Record& source, const Record& prediction) {
    for (size_t trial = 0; trial <= filters_.size(); ++trial) {
      const Record tried =
          trial == kPlain ? prediction : filters_[trial - 1].apply(source, prediction);
      for (const Metric& metric : metrics_) tallies_[trial].push_back(metric.tally(source, tried));
    }
    review_.add(source, prediction, metrics_, std::span(tallies_[kPlain]).last(metrics_.size()));
    ++samples_;
  }

  Json scores(int trial) const {
    Json scores{{"metrics", Json::object()}, {"samples", samples_}};
    for (size_t metric = 0; metric < metrics_.size(); ++metric) {
      std::vector<Record> own;
      for (size_t i = metric; i < tallies_[trial].size(); i += metrics_.size())
        own.push_back(tallies_[trial][i]);
      add_results(scores, metrics_[metric].summarize(own), metrics_.size());
    }
    return scores;
  }

  std::string table() const { return to_csv(review_.result()); }

  /// The filter's entry, or null if nothing gains, and the scores of each class under it.
  std::pair<Json, Json> choose_postprocessing() const {
    if (filters_.empty()) return {};
    const Json plain = scores(kPlain);
    const Json whole = scores(kForeground);
    bool foreground = gain(plain["metrics"], whole["metrics"], plain) > 0;
    for (const auto& [name, before] : member(plain, "per_class").items())
      foreground = foreground && gain(before, whole["per_class"][name], plain) >= 0;

    Json per_class = member(foreground ? whole : plain, "per_class");
    const Json each = scores(kEachClass | (foreground ? kForeground : kPlain));
    Json classes = Json::array();
    for (auto&& [name, before] : per_class.items()) {
      if (gain(before, each["per_class"][name], plain) <= 0) continue;
      classes.push_back(name);
      before = each["per_class"][name];
    }
    if (!foreground && classes.empty()) return {};
    return {filter_entry(filter_name_, foreground, classes), per_class};
  }

 private:
  /// In the score that chooses the best checkpoint.
  double gain(const Json& before, const Json& after, const Json& scores) const {
    const std::string name = recipe_.text("eval.select");
    if (!member(before, name).is_number() || !member(after, name).is_number()) return 0;
    const double rise = after[name].get<double>() - before[name].get<double>();
    return is_lower_better(name, scores, recipe_) ? -rise : rise;
  }

  Recipe recipe_;
  std::string filter_name_;
  Review review_;
  std::deque<Metric> metrics_;
  std::deque<Filter> filters_;                        ///< For each trial but the plain one.
  std::array<std::vector<Record>, kTrials> tallies_;  ///< For each sample, each metric's.
  int64_t samples_ = 0;
};

/// Nothing if the folds' outputs cannot be averaged.
std::optional<Checkpoint> ensemble_of(Session& session, const fs::path& out, int64_t folds,
                                      const Json& compute) {
  NetworkSource source{fold_folder(out, 1), "", compute};
  for (int64_t fold = 2; fold <= folds; ++fold) source.others.push_back(fold_folder(out, fold));
  const TrainedNetwork trained(session, source, TrainedNetwork::Use::kScoring);
  if (!trained.partners().empty()) return std::nullopt;
  Checkpoint ensemble = trained.checkpoint();
  ensemble.training.clear();
  ensemble.progress = Json::object();
  return ensemble;
}

}  // namespace

fs::path fold_folder(const fs::path& out, int64_t number) {
  return out / fmt::format("fold_{}", number);
}

Json pool_folds(Session& session, const fs::path& out, int64_t folds, const Json& user) {
  const Json compute = shared_settings(user);
  std::unique_ptr<PooledScores> pooled;
  bool is_dense_prediction = true;
  for (int64_t number = 1; number <= folds; ++number) {
    const HeldOutFold fold(session, fold_folder(out, number), compute);
    if (!pooled) pooled = std::make_unique<PooledScores>(session, fold);
    fold.predict([&](const Record& source, const Record& prediction) {
      is_dense_prediction = is_dense_prediction && std::ranges::all_of(prediction.fields, is_dense);
      pooled->add(source, prediction);
    });
  }
  Json result = pooled->scores(kPlain);
  session.reporter().info("Over all {} folds: {}", folds, format_score_line(result));
  const auto [filter, filtered] = pooled->choose_postprocessing();
  if (!filter.is_null()) {
    result["postprocessing"] = {{"filter", filter}, {"per_class", filtered}};
    session.reporter().info("Post-processing improves that, so the ensemble has it: {}",
                            to_text(filter));
  }
  write_atomically(out / "cross_validation.json", to_text(result, 1) + "\n");
  write_atomically(out / "cross_validation.csv", pooled->table());

  result.update({{"out", out.string()}, {"folds", folds}});
  auto ensemble = is_dense_prediction ? ensemble_of(session, out, folds, compute) : std::nullopt;
  if (!ensemble) {
    session.reporter().info("These folds make no single ensemble; each has its own checkpoints");
    return result;
  }
  if (!filter.is_null()) ensemble->recipe["filters"][to_display(filter["use"])] = filter;
  save_checkpoint(out / run_layout::kBest, *ensemble);
  write_atomically(out / run_layout::kConfig,
                   read_bytes(fold_folder(out, 1) / run_layout::kConfig));
  result["best"] = (out / run_layout::kBest).string();
  return result;
}

}  // namespace toolkit
