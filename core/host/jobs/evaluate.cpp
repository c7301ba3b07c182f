#include "host/data/whole_images.hpp"
#include "host/infer/companions.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/infer/evaluation.hpp"
#include "host/infer/results.hpp"
#include "host/jobs/jobs.hpp"
#include "host/jobs/progress_only.hpp"
#include "host/jobs/scored_data.hpp"
#include "host/ops/device.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/recipe/places.hpp"
#include "host/recipe/schema.hpp"
#include "host/report/history.hpp"
#include "host/report/page.hpp"
#include "host/report/report.hpp"
#include "host/report/scores.hpp"
#include "host/storage/rclone.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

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

/// Overlays show what prediction would report, by the threshold that validation chose.
Recipe with_chosen_threshold(const Recipe& recipe, const Json& user, const Registry& registry) {
  const Json& chosen = recipe.at("predict.score_threshold");
  if (!recipe.get<bool>("eval.choose_threshold") || !chosen.is_number() ||
      !recipe.at("overlay").contains("score_threshold") ||
      member(user, "overlay").contains("score_threshold"))
    return recipe;
  return {overlay(recipe.tree(), {{"overlay", {{"score_threshold", chosen}}}}), registry};
}

/// All that a rank has read before it scores.
struct Scoring {
  Scoring(Session& session, const EvaluationRequest& request)
      : trained(session, request.source, TrainedNetwork::Use::kScoring),
        recipe(with_chosen_threshold(recipe_for_data(session, trained, request.source.user),
                                     request.source.user, session.registry())) {
    require_precision(recipe);
    const Json& user = request.source.user;
    if (member(user, "predict").is_object())
      session.reporter().warn(
          "the keys under 'predict' leave scores alone; set the codec's instead");
    Json known = trained.description();
    if (member(user, "dataset").contains("skeleton")) known.erase("skeleton");
    dataset = open_dataset(session, recipe, known);
    report_problems(session, recipe.get<bool>("data.skip_bad"));
    subset = choose_subset(*dataset, recipe, trained, request.split, session.reporter());
    network = std::make_unique<Network>(session, recipe, dataset->description());
    const bool is_validation =
        subset.split == "val" || subset.split == recipe.text("data.val_split");
    const bool has_boxes = is_validation && !recipe.text("data.boxes").empty();
    const bool may_detect =
        recipe.get<bool>("detector.train") && !has_boxes && whole_images_of(*dataset, subset);
    recipe = with_detector(session, recipe, dataset->description(), trained.origin(),
                           may_detect ? DetectorFallback::kOwn : DetectorFallback::kNone);
    if (!request.output.folder.empty()) open_outputs(session, request.output);
    const CalibrationRequest calibration = open_networks(session, request.output);
    session.reporter().info(
        "Scoring {} samples {} '{}'{}", subset.size(),
        is_held_out() ? "that training held out of" : "of", subset.split,
        recipe.at("eval.precision") == "auto" ? "" : " in " + recipe.text("eval.precision"));
    // Later commands would take these boxes for float32's.
    if (asks_for_low_precision(recipe) && !is_present(recipe.text("data.boxes")))
      recipe = {overlay(recipe.tree(), {{"data", {{"boxes", nullptr}}}}), session.registry()};
    first_stage =
        FirstStage::for_subset(session, recipe, *dataset, subset, is_validation, calibration);
  }

  /// Returns how a detector is to be calibrated, if need be.
  CalibrationRequest open_networks(Session& session, const OutputRequest& output) {
    CalibrationRequest for_others;
    if (recipe.text("eval.precision") == "int8")
      for_others.fallback = data_beside(session, *dataset, recipe, subset);
    companions = std::make_unique<Companions>(session, trained, for_others);
    const auto attach = [this](const Record& sample) { return companions->attach(sample); };
    calibrated = prepare_precision(session, trained,
                                   {.fallback = for_others.fallback.through(attach),
                                    .stores_fallback = true,
                                    .output = output,
                                    .description = dataset->description()});
    trained.move_into(*network);
    return for_others;
  }

  void open_outputs(Session& session, const OutputRequest& output) {
    Guard guard(session, {output.folder, output.address});
    guard.protect_dataset(recipe.text("data.path"));
    for (const std::string& file :
         {trained.origin(), recipe.text("detector.source"), recipe.text("data.boxes")})
      guard.protect_file(file);
    outputs = std::make_unique<Results>(session, std::move(guard),
                                        TrainedNetwork::writers(recipe, output, session.registry()),
                                        network->model().description());
  }

  bool is_held_out() const { return subset.size() < dataset->size(subset.split); }

  Report report(const Json& scores, const Review& review) const {
    const std::string data = short_name(recipe.text("data.path"));
    Report page{
        .title = fmt::format("{}: {}", recipe.text("plugin"), short_name(trained.origin())),
        .summary = {fmt::format("Scored on {} samples {} '{}', of {}.", to_text(scores["samples"]),
                                is_held_out() ? "that training held out of" : "of the split",
                                subset.split, data.empty() ? "synthetic data" : data)},
        .recipe = recipe.tree(),
        .description = dataset->description(),
        .scores = scores,
        .review = review.result()};
    if (scores.contains("difference")) {
      page.summary.push_back(fmt::format("These scores are in {}. In fp32 they are: {}.",
                                         recipe.text("eval.precision"),
                                         format_score_line(scores["fp32"])));
    }
    return page;
  }

  TrainedNetwork trained;
  Recipe recipe;
  std::unique_ptr<Companions> companions;
  std::unique_ptr<Dataset> dataset;
  Subset subset;
  std::unique_ptr<Network> network;
  std::unique_ptr<Results> outputs;
  std::unique_ptr<FirstStage> first_stage;
  fs::path calibrated;  ///< The copy of the network that holds its calibration, if there is one.
};

/// The scores of the same request in float32, with nothing written.
Json float32_scores(Session& parent, World& world, const EvaluationRequest& request) {
  parent.reporter().info("Scoring them in fp32 too");
  ProgressOnly reporter(parent.reporter());
  Session session(parent, reporter);
  EvaluationRequest plain{.source = request.source, .split = request.split};
  plain.source.user["eval"]["precision"] = "fp32";
  std::unique_ptr<Scoring> scoring;
  world.leader_first([&] { scoring = std::make_unique<Scoring>(session, plain); });
  Evaluation evaluation(session, scoring->recipe, *scoring->network, *scoring->dataset);
  evaluation.share_out(world, nullptr);
  return evaluation.score(scoring->subset, {.first_stage = scoring->first_stage.get(),
                                            .companions = scoring->companions.get()});
}

/// Keeps the latest comparison beside a calibrated copy, and replaces only an earlier one.
void keep_comparison(const fs::path& calibrated, const Json& scores, Reporter& reporter) try {
  const fs::path file = fs::path(calibrated).replace_extension(".json");
  if (is_present(file) && !Json::parse(read_bytes(file), nullptr, false).contains("difference"))
    throw InputError("{} is another file", file.string());
  write_atomically(file, to_text(scores, 1) + "\n");
} catch (const Error& error) {
  reporter.warn("the scores are not kept beside the calibration: {}", error.what());
}

Json score_on_rank(Session& session, World& world, const EvaluationRequest& request) {
  const bool reports = !request.report.empty();
  std::unique_ptr<Scoring> scoring;
  // Rank 0 fills the caches that the others then read.
  world.leader_first([&] {
    scoring = std::make_unique<Scoring>(session, request);
    if (reports && world.leads()) prepare_report(session, request.report, request.output);
  });
  Review review(session, scoring->recipe, scoring->network->model().description(),
                /*with_scores=*/true);
  Results* const outputs = scoring->outputs.get();
  Json scores;
  const auto score = [&] {
    Evaluation evaluation(session, scoring->recipe, *scoring->network, *scoring->dataset);
    evaluation.share_out(world, nullptr);
    scores = evaluation.score(scoring->subset,
                              {.outputs = outputs,
                               .first_stage = scoring->first_stage.get(),
                               .review = reports || !request.table.empty() ? &review : nullptr,
                               .companions = scoring->companions.get()});
  };
  outputs != nullptr ? outputs->keep_on_failure(score) : score();
  if (outputs != nullptr) outputs->finish();
  scores["split"] = scoring->is_held_out() ? "val" : scoring->subset.split;
  if (asks_for_low_precision(scoring->recipe))
    add_comparison(scores, scoring->recipe.text("eval.precision"),
                   float32_scores(session, world, request));
  world.together([&] {
    if (!scoring->calibrated.empty() && world.leads())
      keep_comparison(scoring->calibrated, scores, world);
    if (!request.table.empty() && world.leads())
      write_atomically(request.table, to_csv(review.result()));
    if (reports && world.leads())
      write_report(request.report, scoring->trained, scoring->report(scores, review), world);
  });
  return world.leads() ? scores : Json();
}

/// What the user says of processes and devices. No launcher's ranks take part in a scoring, and
/// ranks exchange only what is on the CPU.
Recipe launch_recipe(const Json& user, const Registry& registry) {
  Json tree{{"launch", {{"launcher", "none"}, {"backend", "gloo"}}},
            {"parallel", {{"nproc", member(member(user, "parallel"), "nproc")}}}};
  for (const std::string& key : keys_with(Trait::kCompute)) {
    if (const auto place = pointer_to(key); user.contains(place)) tree[place] = user.at(place);
  }
  return {tree, registry};
}

}  // namespace

Launch evaluation_launch(const Json& user, const Registry& registry) {
  const Recipe recipe = launch_recipe(user, registry);
  return Launch::from(recipe, device_count(recipe));
}

Json evaluate(const Session& parent, EvaluationRequest request) {
  World world(parent.reporter());
  Session session(parent, world);
  if (const Launch& launch = request.launch; launch.size > 1) {
    const Recipe recipe = share_of_rank(launch_recipe(request.source.user, session.registry()),
                                        launch, session.registry());
    request.source.user.update({{"device", device_of(recipe, launch.device).str()},
                                {"device_index", 0},
                                {"devices", nullptr},
                                {"threads", recipe.at("threads")}});
    world.join(launch, at::kCPU, session.stop_flag(), request.abandon);
  }
  Json scores;
  world.vital([&] { scores = score_on_rank(session, world, request); });
  return scores;
}

Json score_files(Session& session, const Json& metric, const fs::path& truth,
                 const fs::path& predictions, const fs::path& table) {
  for (const fs::path& path : {truth, predictions}) {
    if (!fs::exists(path))
      throw InputError("{}: no such file or folder; check --truth and --predictions",
                       path.string());
  }
  Json scores{{"metrics", Json::object()}};
  Json entry = metric;
  if (!table.empty()) {
    if (!entry.contains("cases"))
      throw InputError("--csv: the metric {} gives no row for each case", to_display(entry["use"]));
    entry["cases"] = true;
  }
  add_results(scores, Metric(session, entry, Json::object()).score_files(truth, predictions));
  if (table.empty()) return scores;
  write_atomically(table, to_csv({{"samples", scores["cases"]}}));
  scores.erase("cases");
  return scores;
}

}  // namespace toolkit
