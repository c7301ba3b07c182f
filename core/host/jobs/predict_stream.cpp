#include "host/jobs/predict_stream.hpp"

#include "host/infer/inference.hpp"
#include "host/infer/sources.hpp"
#include "host/infer/stream.hpp"
#include "host/infer/write_behind.hpp"
#include "host/jobs/predicting.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {
namespace {

Json to_lists(const at::Tensor& tensor) {
  if (tensor.dim() == 0) {
    return tensor.is_floating_point() ? Json(std::round(tensor.item<double>() * 1e4) / 1e4)
                                      : Json(tensor.item<int64_t>());
  }
  Json list = Json::array();
  for (int64_t i = 0; i < tensor.size(0); ++i) list.push_back(to_lists(tensor[i]));
  return list;
}

Json result_of(const Record& frame, const Record& prediction, int64_t dropped,
               const Json& classes) {
  Json result{{"frame", parse_int(frame.text("frame")).value_or(0)},
              {"time", parse_float(frame.text("frame_time")).value_or(0)},
              {"dropped", dropped}};
  for (const Field& field : prediction.fields) {
    if (!is_dense(field)) result[field.name] = to_lists(field.tensor);
  }
  if (!result.contains("labels")) return result;
  Json names = Json::array();
  for (const size_t label : result["labels"]) names.push_back(classes.at(label));
  result["classes"] = std::move(names);
  return result;
}

}  // namespace

void predict_stream(Session& session, const NetworkSource& source, const std::string& address,
                    const OutputRequest& output, const std::function<void(const Json&)>& take) {
  TrainedNetwork trained(session, source);
  const Predicting predicting(session, trained, source.user);
  const Recipe& recipe = predicting.recipe;
  const Json& description = predicting.description();
  const Companions& companions = *predicting.companions;
  const auto& first_stage = predicting.first_stage;
  std::unique_ptr<Results> results;
  if (!output.folder.empty())
    results =
        predicting.open_results(session, Guard(session, {output.folder, output.address}), output);
  const FrozenGraph frozen(predicting.network, PredictorOptions::from(recipe));

  Stream stream(session, address);
  int64_t predicted = 0;
  const auto tell = [&] {
    if (predicted == 0) return;
    session.reporter().info("Predicted for {} frames of {}, and dropped {} that came too soon",
                            predicted, stream_name(address), stream.dropped());
  };
  const auto work = [&] {
    WriteBehind writes;
    while (std::optional<Record> frame = stream.next()) {
      mark_unscaled(*frame);
      frame->texts["path"] = stream_name(address);
      fit_pixels(session, *frame, description);
      require_fit(*frame, description);
      const Record whole = companions.attach(first_stage ? first_stage->attach(*frame) : *frame);
      const Record prediction = predict_one(session, recipe, frozen, whole, companions.combine());
      take(result_of(whole, prediction, stream.dropped(), member(description, "classes")));
      ++predicted;
      if (results) {
        writes.add(whole.bytes() + prediction.bytes(),
                   [&results, whole, prediction] { results->write(whole, prediction); });
      }
    }
    writes.finish();
  };
  try {
    results ? results->keep_on_failure(work) : work();
  } catch (...) {
    tell();
    throw;
  }
  if (results) results->finish();
  tell();
}

}  // namespace toolkit
