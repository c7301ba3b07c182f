#include "host/infer/calibration_data.hpp"

#include "host/data/stored_plan.hpp"
#include "host/infer/sources.hpp"
#include "host/pack/open_dataset.hpp"

namespace toolkit {
namespace {

/// Neighbouring frames are too much alike to be worth a pass each.
constexpr int64_t kCalibrationFrameStep = 10;

/// What is wrong with the data is for training, scoring or predicting to say.
struct QuietSession {
  explicit QuietSession(const Session& parent) : session(parent, silence) {}

  Silence silence;
  Session session;
};

/// The network's recipe with the data that it was trained on, and with no cache that is written.
Recipe recipe_of_training_data(const TrainedNetwork& trained, const Registry& registry) {
  const Json& stored = trained.checkpoint().recipe;
  Json tree = trained.recipe().tree();
  for (const char* key : {"data", "dataset", "seed"}) tree[key] = member(stored, key);
  tree["data"]["classes"] = trained.recipe().at("data.classes");
  tree["data"]["shards"] = tree["data"]["boxes"] = nullptr;
  return {tree, registry};
}

void take_frames(const Sources& sources, int64_t index, const CalibrationData::Take& take) {
  int64_t seen = 0;
  bool has_enough = false;
  try {
    sources.read_frames(index, [&](const Record& frame) {
      has_enough = seen++ % kCalibrationFrameStep == 0 && !take(frame);
      if (has_enough) throw Cancelled("no more frames are needed");
    });
  } catch (const Error&) {
    if (!has_enough) throw;
  }
}

}  // namespace

CalibrationData CalibrationData::through(std::function<Record(const Record&)> change) const {
  return {name, count, [plain = read, change = std::move(change)](int64_t index, const Take& take) {
            plain(index, [&](const Record& source) { return take(change(source)); });
          }};
}

std::optional<CalibrationData> training_data_of(Session& session,
                                                const TrainedNetwork& trained) try {
  const Checkpoint& checkpoint = trained.checkpoint();
  const Json& path = member(member(checkpoint.recipe, "data"), "path");
  // Without a path it was trained on synthetic data, unless another program trained it.
  if (path.is_null() ? !checkpoint.progress.contains("samples")
                     : !to_display(path).starts_with('/') || !is_present(to_display(path)))
    return std::nullopt;

  const auto quiet = std::make_shared<QuietSession>(session);
  const Recipe recipe =
      with_dataset(quiet->session, recipe_of_training_data(trained, session.registry()));
  const std::shared_ptr<const Dataset> dataset(
      open_dataset(quiet->session, recipe, trained.description()).release(),
      [quiet](const Dataset* opened) { delete opened; });  // Its session outlives it.
  std::optional<SplitPlan> plan = stored_plan(*dataset, recipe, checkpoint);
  if (!plan) plan = plan_splits(*dataset, recipe, quiet->silence);
  CalibrationData data =
      calibration_samples(quiet->session, *dataset, plan->train, "its training data");
  data.read = [dataset, read = data.read](int64_t index, const auto& take) { read(index, take); };
  return data;
} catch (const InputError& error) {
  session.reporter().info("The training data of {} cannot be used for calibration: {}",
                          trained.origin(), error.what());
  return std::nullopt;
}

CalibrationData calibration_samples(Session& session, const Dataset& dataset, const Subset& subset,
                                    std::string name) {
  return {std::move(name), subset.size(),
          [&session, &dataset, subset](int64_t index, const CalibrationData::Take& take) {
            QuietSession quiet(session);
            if (const auto sample = load_sample(quiet.session, dataset, subset, index, true))
              take(*sample);
          }};
}

CalibrationData calibration_files(Session& session, std::vector<InputFile> files,
                                  const Json& description) {
  const auto quiet = std::make_shared<QuietSession>(session);
  const auto sources = std::make_shared<Sources>(quiet->session, std::move(files), description);
  return {"the inputs given", sources->size(),
          [quiet, sources](int64_t index, const CalibrationData::Take& take) {
            if (sources->is_video(index)) {
              take_frames(*sources, index, take);
            } else {
              take(sources->read(index));
            }
          }};
}

}  // namespace toolkit
