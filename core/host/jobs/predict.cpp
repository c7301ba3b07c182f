#include <cstring>

#include "host/data/open.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/sources.hpp"
#include "host/infer/video_frames.hpp"
#include "host/jobs/jobs.hpp"
#include "host/jobs/predicting.hpp"

namespace toolkit {
namespace {

/// Hands the video's frames to `run`. Returns why that video alone failed, or "".
std::string failure_of_video(const Sources& sources, int64_t index,
                             const std::function<void(VideoFrames&)>& run) try {
  VideoFrames frames([&](const VideoFrames::Take& take) { sources.read_frames(index, take); });
  run(frames);
  frames.finish();
  return "";
} catch (...) {
  const Error error = current_error();
  if (is_out_of_memory(error))
    return fmt::format("{}: {}", sources.path(index).string(), error.what());
  if (error.status() != TK_BAD_INPUT) throw;
  return error.what();
}

/// As the frames of a video: folder by folder, and frame_2 before frame_10.
void sort_as_frames(std::vector<InputFile>& files) {
  std::ranges::stable_sort(files, [](const InputFile& a, const InputFile& b) {
    return a.name.parent_path() != b.name.parent_path()
               ? a.name.parent_path() < b.name.parent_path()
               : strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
}

bool is_image_without_boxes(const Record& source) {
  const Field* boxes = source.find("boxes");
  return !source.texts.contains("video") && boxes != nullptr && boxes->tensor.numel() == 0;
}

/// For a user who has not asked for a detector, and may not expect one.
void mention_cropped_images(Reporter& reporter, const Recipe& given, int64_t without_boxes) {
  if (without_boxes == 0 || !given.text("detector.source").empty()) return;
  reporter.info(
      "The detector found nothing in {} of the images; if they are cropped to one object already, "
      "add --detector none",
      without_boxes);
}

}  // namespace

Json predict(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
             const OutputRequest& output) {
  TrainedNetwork trained(session, source);
  Guard guard(session, {output.folder, output.address});
  std::vector<InputFile> files = find_inputs(
      inputs, guard, Sources::readable(session, trained.description()), session.reporter());
  const Predicting predicting(session, trained, source.user, {.inputs = files});
  const Recipe& recipe = predicting.recipe;
  const Companions& companions = *predicting.companions;
  const auto& first_stage = predicting.first_stage;
  if (!recipe.entries("filters").empty()) sort_as_frames(files);
  const auto results = predicting.open_results(session, std::move(guard), output);

  const Sources sources(session, std::move(files), predicting.description());
  const FrozenGraph frozen(predicting.network, PredictorOptions::from(recipe));
  Strings failures(sources.size());
  std::atomic<int64_t> without_boxes = 0;
  const auto attach = [&](std::optional<Record> record) {
    if (record && first_stage) {
      record = first_stage->attach(*record);
      without_boxes += static_cast<int64_t>(is_image_without_boxes(*record));
    }
    return record ? std::optional(companions.attach(std::move(*record))) : record;
  };
  const auto run = [&](Inference inference) {
    inference.on_prediction = std::bind_front(&Results::write, results.get());
    inference.combine = companions.combine();
    inference.overlaps = true;
    run_inference(session, recipe, frozen, inference);
  };
  const auto run_frames = [&](VideoFrames& frames) {
    run({.label = "",
         .count = INT64_MAX,
         .load = [&](int64_t index) { return attach(frames.at(index)); },
         .on_prediction = {},
         .advance_to = [&](int64_t index) { return frames.advance_to(index); }});
  };

  results->keep_on_failure([&] {
    run({.label = "Predicting",
         .count = sources.size(),
         .load =
             [&](int64_t index) {
               return sources.is_video(index) ? std::nullopt : attach(sources.read(index));
             },
         .on_prediction = {},
         .on_bad_input = [&](int64_t index, const std::string& cause) { failures[index] = cause; },
         .may_skip_recording = true,
         .name_of = [&](int64_t index) { return sources.path(index).string(); }});
    // A video is drawn on, whether or not that was asked for.
    bool draws = output.overlay || recipe.at("overlay").is_null();
    for (int64_t index = 0; index < sources.size(); ++index) {
      if (!sources.is_video(index)) continue;
      if (!std::exchange(draws, true)) results->add_writer(recipe.at("overlay"));
      failures[index] = failure_of_video(sources, index, run_frames);
    }
  });
  if (!results->empty() && first_stage) first_stage->require_matched();
  results->finish();
  mention_cropped_images(session.reporter(), trained.recipe(), without_boxes);
  report_problems(session, true);
  std::erase(failures, "");
  return {{"predicted", sources.size() - std::ssize(failures)}, {"failed", failures}};
}

}  // namespace toolkit
