#include "host/infer/first_stage.hpp"

#include <set>

#include "host/data/whole_images.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/infer/prediction_options.hpp"
#include "host/infer/tiles.hpp"
#include "host/record/pixels.hpp"
#include "host/run/trained.hpp"

namespace toolkit {
namespace {

/// Scoring gains from doubtful objects, and an overlay does not.
constexpr double kScoringThreshold = 0.1;
constexpr double kPredictingThreshold = 0.3;

bool lists_objects(const fs::path& path) { return lowercase(path.extension()) == ".json"; }

/// A detector keeps the threshold that was chosen for it, in its validation or by its importer.
double predicting_threshold(const TrainedNetwork& detector) {
  const Json& own = detector.recipe().at("predict.score_threshold");
  const bool was_chosen = detector.recipe().get<bool>("eval.choose_threshold") ||
                          !detector.checkpoint().progress.contains("step");
  return was_chosen && own.is_number() ? own.get<double>() : kPredictingThreshold;
}

/// Hands on each sample that can be read.
void for_each_image(Session& session, const Recipe& recipe, const Dataset& dataset,
                    const Subset& subset, const std::function<void(const Record&)>& take) {
  std::set<std::string> ids;
  for (int64_t i = 0; i < subset.size(); ++i) {
    session.throw_if_stopped();
    const auto sample = load_sample(session, dataset, subset, i, recipe.get<bool>("data.skip_bad"));
    session.reporter().progress({"Finding boxes", i + 1, subset.size()});
    if (!sample) continue;
    if (!ids.insert(sample->text(sample->texts.contains("image_id") ? "image_id" : "name"))
             .second) {
      throw InputError(
          "detector boxes need a split of whole images, such as val; '{}' has a sample for each "
          "object",
          subset.split);
    }
    take(*sample);
  }
}

}  // namespace

FirstStage::FirstStage(Session& session, const Recipe& recipe, Json description,
                       const fs::path& source, Purpose purpose,
                       const CalibrationRequest& calibration)
    : source_(source) {
  if (!fs::exists(source)) {
    throw InputError(
        "--detector {}: no such file. Names such as yolo do not work; give auto, none, hf:ID, the "
        "checkpoint of any detection plugin, or a JSON file of boxes",
        source.has_extension() ? source.string() : source.filename().string());
  }
  Json entry{{"use", recipe.at("detector.filter")},
             {"source", source.string()},
             {"class", recipe.at("detector.class")},
             {"skip_bad", recipe.at("data.skip_bad")}};
  Json threshold = purpose == Purpose::kPredicting ? recipe.at("predict.score_threshold") : Json();
  const Json tiles = Tiling::filters_of(recipe);
  if (lists_objects(source)) {
    if (std::ranges::any_of(tiles, [](const Json& filter) { return filter["tile_size"] != 0; }))
      throw InputError("--tile: {} has the boxes already; leave one out", source.string());
    if (threshold.is_null() && purpose == Purpose::kPredicting) threshold = kPredictingThreshold;
  } else {
    Json user = tiles.empty() ? Json::object() : Json{{"filters", tiles}};
    for (const std::string& key : keys_with(Trait::kCompute))
      user[pointer_to(key)] = recipe.at(key);
    TrainedNetwork trained(session, {source, "", user});
    if (threshold.is_null()) threshold = predicting_threshold(trained);
    // Scoring takes all that prediction would, and more.
    if (purpose == Purpose::kScoring)
      threshold = std::min(threshold.get<double>(), kScoringThreshold);
    const Recipe all = with_detector_options(trained.recipe(), threshold, session.registry());
    Network& network = detector_.emplace(session, all, trained.description()).network;
    Model& model = network.model();
    prepare_precision(session, trained, calibration.for_helper([&](const Record& given) {
      return refit_pixels(session, given, model.description());
    }));
    trained.move_into(model);
    network.finish_weights(trained.calibration());
    detector_->frozen = std::make_unique<FrozenGraph>(network, PredictorOptions::from(all));
    description["detector"] = model.description();
  }
  entry["score_threshold"] = threshold;
  filter_.emplace(session, entry, description);
}

std::unique_ptr<FirstStage> FirstStage::for_inputs(Session& session, const Recipe& recipe,
                                                   const Json& description,
                                                   const CalibrationRequest& calibration) {
  if (recipe.text("detector.source").empty()) return nullptr;
  return std::make_unique<FirstStage>(session, recipe, description, recipe.text("detector.source"),
                                      Purpose::kPredicting, calibration);
}

std::unique_ptr<FirstStage> FirstStage::for_subset(Session& session, const Recipe& recipe,
                                                   const Dataset& dataset, const Subset& subset,
                                                   bool is_validation,
                                                   const CalibrationRequest& calibration) {
  const fs::path file = is_validation ? recipe.text("data.boxes") : "";
  Json description = dataset.description();
  fs::path source = with_detector(session, recipe, description, {}, DetectorFallback::kNone)
                        .text("detector.source");
  if (source.empty() && fs::exists(file)) source = file;
  if (source.empty()) {
    if (!file.empty()) {
      session.reporter().info(
          "Scoring with ground-truth boxes only, as {} does not exist; --detector CHECKPOINT "
          "writes it",
          file.string());
    }
    return nullptr;
  }
  const Subset images = whole_images_of(dataset, subset).value_or(subset);
  const auto make = [&] {
    auto stage = std::make_unique<FirstStage>(session, recipe, description, source,
                                              Purpose::kScoring, calibration);
    stage->images_ = images;
    return stage;
  };
  if (lists_objects(source)) {
    Json& split = description["split"] = {{"name", images.split}, {"sources", Json::array()}};
    for_each_image(session, recipe, dataset, images,
                   [&](const Record& sample) { split["sources"].push_back(sample.texts); });
    try {
      return make();
    } catch (const InputError& error) {
      if (source != file) throw;
      throw InputError("{} To do without it, add --set data.boxes=null", error.what());
    }
  }

  auto stage = make();
  std::optional<Writer> writer;
  if (!file.empty() && !fs::exists(file)) {
    writer.emplace(session,
                   Json{{"use", recipe.at("detector.filter")}, {"file", file.filename().string()}},
                   description, fs::absolute(file).parent_path());
  }
  for_each_image(session, recipe, dataset, images, [&](const Record& sample) {
    const Record& found = stage->found_[sample.text("name")] = stage->find(sample);
    if (writer) writer->write(sample, found);
  });
  stage->detector_.reset();
  if (!writer) return stage;
  writer->finish();
  session.reporter().info("Wrote the detector's boxes to {}", file.string());
  return stage;
}

Record FirstStage::find(const Record& source) const {
  if (const auto known = found_.find(source.text("name")); known != found_.end())
    return known->second;
  Record detected;
  if (detector_) {
    detected = predict_one(
        detector_->session, detector_->recipe, *detector_->frozen,
        refit_pixels(detector_->session, source, detector_->network.model().description()));
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor makes it.
  Record found = filter_->apply(source, std::move(detected));
  if (!found.texts.contains("unlisted")) matched_ = true;
  return found;
}

void FirstStage::require_matched() const {
  if (matched_) return;
  throw InputError(
      "{}: it has no box of the class for any input; a file_name, or else an image_id, must be an "
      "input's name",
      source_.string());
}

Record FirstStage::attach(Record source) const {
  const Record found = find(source);
  std::erase_if(source.fields, [](const Field& field) {
    return field.role == TK_ROLE_KEYPOINTS || field.role == TK_ROLE_PER_OBJECT;
  });
  for (const Field& field : found.fields) source.set(field);
  return source;
}

}  // namespace toolkit
