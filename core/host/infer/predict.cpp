#include "host/data/open.hpp"
#include "host/infer/detections.hpp"
#include "host/infer/filters.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/outputs.hpp"
#include "host/infer/sources.hpp"
#include "host/infer/trained.hpp"

namespace toolkit {

Json predict(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
             const OutputRequest& output) {
  TrainedNetwork trained(session, source);
  std::vector<InputFile> files = find_inputs(
      inputs, output.folder, Sources::readable(session, trained.description()), session.reporter());
  const Recipe recipe = with_prediction_filters(trained.recipe(), source.user, session.registry());
  Network network(session, recipe, trained.description());
  trained.move_into(network.model());
  const Json& description = network.model().description();
  const auto detections = Detections::for_inputs(session, recipe, description);
  Outputs outputs(session, TrainedNetwork::writers(recipe, output), description, output.folder);

  const Sources sources(session, std::move(files), description);
  const SteadyNetwork steady(network);
  Strings failures(sources.size());
  bool written = false;
  std::optional<Outputs> annotated;  // A video is drawn on, whether or not that was asked for.
  const auto run = [&](bool are_frames, int64_t count, const auto& read,
                       const decltype(Inference::on_bad_input)& on_bad_input) {
    const auto load = [&](int64_t index) {
      std::optional<Record> record = read(index);
      if (record && detections) record = detections->attach(*record);
      return record;
    };
    run_inference(session, recipe, steady,
                  {.label = are_frames ? "" : "Predicting",
                   .count = count,
                   .load = load,
                   .on_prediction =
                       [&](const Record& record, const Record& prediction) {
                         outputs.write(record, prediction);
                         if (annotated) annotated->write(record, prediction);
                         written = true;
                       },
                   .on_bad_input = on_bad_input,
                   .may_skip_recording = !are_frames});
  };

  run(
      /*are_frames=*/false, sources.size(),
      [&](int64_t index) {
        return sources.is_video(index) ? std::nullopt : std::optional(sources.read(index));
      },
      [&](int64_t index, const std::string& message) { failures[index] = message; });
  for (int64_t index = 0; index < sources.size(); ++index) {
    if (!sources.is_video(index)) continue;
    if (!annotated && !output.overlay && !recipe.at("overlay").is_null())
      annotated.emplace(session, std::vector<Json>(1, recipe.at("overlay")), description,
                        output.folder);
    try {
      sources.read_frames(index, [&](const std::vector<Record>& frames) {
        run(/*are_frames=*/true, std::ssize(frames), [&](int64_t i) { return frames[i]; }, {});
      });
    } catch (const InputError& error) {
      failures[index] = error.what();
    }
  }
  if (written && detections) detections->require_matched();
  // An empty result is not worth replacing an earlier one.
  if (written) outputs.finish();
  if (annotated) annotated->finish();
  settle_problems(session, true);
  std::erase(failures, "");
  return {{"predicted", sources.size() - std::ssize(failures)}, {"failed", failures}};
}

}  // namespace toolkit
