#include <set>

#include "host/data/stored_plan.hpp"
#include "host/infer/evaluation.hpp"
#include "host/infer/results.hpp"
#include "host/jobs/jobs.hpp"
#include "host/manifest/registry.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/recipe/places.hpp"
#include "host/report/history.hpp"
#include "host/report/page.hpp"
#include "host/report/report.hpp"
#include "host/report/scores.hpp"
#include "host/storage/rclone.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

bool is_training_data(const TrainedNetwork& trained) {
  const Json& stored = member(member(trained.checkpoint().recipe, "data"), "path");
  const Json& given = trained.recipe().at("data.path");
  return stored == given || is_same_file(to_display(stored), to_display(given));
}

/// Other data may be of another format. If it is of the same, it keeps that format's options.
Recipe recipe_for_data(Session& session, const TrainedNetwork& trained, const Json& user) {
  if (is_training_data(trained)) return with_dataset(session, trained.recipe());
  Json tree = trained.recipe().tree();
  tree["dataset"] = member(user, "dataset");
  // A folder may be of two formats, such as boxes and poses; the plugin's recipe says which it
  // needs.
  const Json& usual = member(session.registry().plugin(tree["plugin"]).manifest.recipe, "dataset");
  if (!tree["dataset"].contains("use") && usual.contains("use"))
    tree["dataset"]["use"] = usual["use"];
  Recipe detected = with_dataset(session, {tree, session.registry()});
  if (detected.at("dataset.use") != trained.recipe().at("dataset.use")) return detected;
  if (detected.at("dataset") != trained.recipe().at("dataset")) {
    session.reporter().warn(
        "this data is read with the options of the training data, {}; change them with --set",
        to_text(trained.recipe().at("dataset")));
  }
  return trained.recipe();
}

/// How the run would divide this dataset, if it could.
std::optional<SplitPlan> replay_plan(const Dataset& dataset, const Recipe& recipe) try {
  Silence silence;
  return plan_splits(dataset, recipe, silence);
} catch (const InputError&) {
  return std::nullopt;
}

Subset default_subset(const Dataset& dataset, const std::optional<SplitPlan>& own_plan) {
  const Strings splits = dataset.splits();
  // A run that did not validate may have trained on 'val'.
  for (const std::string& name : own_plan ? Strings{"test", "val"} : Strings{"val", "test"}) {
    if (std::ranges::count(splits, name) != 0) return whole_split(dataset, name);
  }
  if (const Json& named = member(dataset.description(), "scoring_split"); named.is_string())
    return whole_split(dataset, named);
  if (splits.size() != 1)
    throw InputError("choose with --split; the dataset has: {}", join(splits));
  return whole_split(dataset, splits.front());
}

Subset choose_subset(const Dataset& dataset, const Recipe& recipe, const TrainedNetwork& trained,
                     const std::string& split, Reporter& reporter) {
  const Checkpoint& checkpoint = trained.checkpoint();
  const bool is_own = is_training_data(trained);
  std::optional<SplitPlan> plan = stored_plan(dataset, recipe, checkpoint);
  // Groups take time to find, so other data is divided only if nothing else can recognise a copy.
  const bool may_be_copy =
      checkpoint.progress.contains("samples") && !checkpoint.progress.contains("split");
  if (!plan && (is_own || may_be_copy)) plan = replay_plan(dataset, recipe);
  const bool unchanged = plan && member(checkpoint.progress, "samples") == plan->fingerprint() &&
                         (is_own || has_same_images(dataset, *plan, checkpoint));
  if (!unchanged && !is_own) plan.reset();

  const bool wants_own =
      split.empty() || (split == "val" && std::ranges::count(dataset.splits(), "val") == 0);
  if (wants_own && plan && plan->val.size() > 0) {
    if (unchanged || !plan->held_out) return plan->val;
    throw InputError(
        "the dataset has changed since training, so the samples that were held out of it "
        "cannot be chosen again; pass --split with one of: {}",
        join(dataset.splits()));
  }
  Subset subset = split.empty() ? default_subset(dataset, plan) : whole_split(dataset, split);
  if (plan) {
    const std::set<std::string> seen(plan->train.names.begin(), plan->train.names.end());
    const auto count =
        std::ranges::count_if(subset.names, [&](const auto& name) { return seen.contains(name); });
    if (count > 0) {
      reporter.warn("{} of these {} samples are training samples, so the scores will be too high",
                    count, subset.size());
    }
  }
  return subset;
}

fs::path table_beside(const fs::path& report) {
  return report.filename() == run_layout::kReport
             ? report.parent_path() / "samples.csv"
             : fs::path(report).replace_extension(".samples.csv");
}

/// Before the scoring, which may take hours. Only an earlier report of this kind is replaced.
void prepare_report(Session& session, const fs::path& file, const OutputRequest& output) {
  const fs::path table = table_beside(file);
  const bool is_uploaded = !output.address.empty() && file.parent_path() == output.folder;
  const Strings remote = is_uploaded ? Rclone(session).list(Address(output.address)) : Strings();
  const auto exists = [&](const fs::path& path) {
    return fs::exists(path) || std::ranges::count(remote, path.filename().string()) != 0;
  };
  const auto is_report = [&] {
    const std::string page = is_uploaded
                                 ? Rclone(session).read(Address(output.address) / file.filename())
                                 : read_bytes(file);
    const std::string empty = Page("").html();
    return page.starts_with(empty.substr(0, empty.find("<title>")));
  };
  if (exists(file) ? !exists(table) || !is_report() : exists(table)) {
    throw InputError(
        "{}: --report would replace it; name another folder or .html file after that flag",
        is_uploaded ? (Address(output.address) / (exists(file) ? file : table).filename()).text()
                    : (exists(file) ? file : table).string());
  }
  if (file.has_parent_path()) fs::create_directories(file.parent_path());
  const AtomicFile writable(file);
}

/// A checkpoint that is still in its run's folder gets that run's curves.
void write_report(const fs::path& file, const TrainedNetwork& trained, Report report,
                  Reporter& reporter) {
  if (const Json& step = member(trained.checkpoint().progress, "step"); !step.is_null())
    report.summary.push_back(fmt::format("The weights are from step {}.", to_text(step)));
  if (const std::optional<fs::path> run = run_layout::of_checkpoint(trained.origin())) {
    History history(*run / run_layout::kMetrics);
    history.catch_up();
    report.curves = history.charts(trained.recipe().text("eval.select"));
  }
  const fs::path table = table_beside(file);
  write_atomically(file, to_html(report));
  write_atomically(table, to_csv(report.review));
  reporter.info("Wrote {} and {}", file.string(), table.string());
}

}  // namespace

Json evaluate(Session& session, const NetworkSource& source, const std::string& split,
              const OutputRequest& output, const fs::path& report) {
  TrainedNetwork trained(session, source, TrainedNetwork::Use::kScoring);
  const Recipe recipe = recipe_for_data(session, trained, source.user);
  if (member(source.user, "predict").is_object())
    session.reporter().warn("the keys under 'predict' leave scores alone; set the codec's instead");
  Json known = trained.description();
  if (member(source.user, "dataset").contains("skeleton")) known.erase("skeleton");
  const auto dataset = open_dataset(session, recipe, known);
  report_problems(session, recipe.get<bool>("data.skip_bad"));
  const Subset subset = choose_subset(*dataset, recipe, trained, split, session.reporter());

  Network network(session, recipe, dataset->description());
  trained.move_into(network.model());
  std::optional<Results> outputs;
  if (!output.folder.empty()) {
    Guard guard(session, {output.folder, output.address});
    guard.protect_dataset(recipe.text("data.path"));
    for (const std::string& file :
         {trained.origin(), recipe.text("detector.source"), recipe.text("data.boxes")})
      guard.protect_file(file);
    outputs.emplace(session, std::move(guard), TrainedNetwork::writers(recipe, output),
                    network.model().description());
  }
  const bool held_out = subset.size() < dataset->size(subset.split);
  session.reporter().info("Scoring {} samples {} '{}'", subset.size(),
                          held_out ? "that training held out of" : "of", subset.split);
  const auto first_stage = FirstStage::for_subset(
      session, recipe, *dataset, subset,
      subset.split == "val" || subset.split == recipe.text("data.val_split"));
  if (!report.empty()) prepare_report(session, report, output);
  Review review(session, recipe, network.model().description(), /*with_scores=*/true);
  Json scores;
  const auto score = [&] {
    scores = Evaluation(session, recipe, network, *dataset)
                 .score(subset, {.outputs = outputs ? &*outputs : nullptr,
                                 .first_stage = first_stage.get(),
                                 .review = report.empty() ? nullptr : &review});
  };
  outputs ? outputs->keep_on_failure(score) : score();
  if (outputs) outputs->finish();
  scores["split"] = held_out ? "val" : subset.split;
  if (report.empty()) return scores;
  const std::string data = short_name(recipe.text("data.path"));
  write_report(
      report, trained,
      {.title = fmt::format("{}: {}", recipe.text("plugin"), short_name(trained.origin())),
       .summary = {fmt::format("Scored on {} samples {} '{}', of {}.", to_text(scores["samples"]),
                               held_out ? "that training held out of" : "of the split",
                               subset.split, data.empty() ? "synthetic data" : data)},
       .recipe = recipe.tree(),
       .description = dataset->description(),
       .scores = scores,
       .review = review.result()},
      session.reporter());
  return scores;
}

Json score_files(Session& session, const Json& metric, const fs::path& truth,
                 const fs::path& predictions) {
  for (const fs::path& path : {truth, predictions}) {
    if (!fs::exists(path))
      throw InputError("{}: no such file or folder; check --truth and --predictions",
                       path.string());
  }
  Json scores{{"metrics", Json::object()}};
  add_results(scores, Metric(session, metric, Json::object()).score_files(truth, predictions));
  return scores;
}

}  // namespace toolkit
