#include "host/jobs/predicting.hpp"

#include "host/infer/prediction_options.hpp"

namespace toolkit {

Predicting::Predicting(Session& session, TrainedNetwork& trained, const Json& user,
                       const PredictingOptions& options)
    : origin(trained.origin()),
      recipe(with_prediction_options(with_detector(session, trained, options.detector), user,
                                     session.registry())),
      network(session, recipe, trained.description()) {
  CalibrationRequest calibration{.stores = options.stores_calibration};
  if (recipe.text("eval.precision") == "int8")
    calibration.fallback = calibration_files(session, options.inputs, description());
  companions = std::make_unique<Companions>(session, trained, calibration);
  first_stage = FirstStage::for_inputs(session, recipe, description(), calibration);
  calibration.fallback = calibration.fallback.through([this](const Record& source) {
    return companions->attach(first_stage ? first_stage->attach(source) : source);
  });
  prepare_precision(session, trained, calibration);
  trained.move_into(network);
}

std::unique_ptr<Results> Predicting::open_results(Session& session, Guard guard,
                                                  const OutputRequest& output) const {
  guard.protect_file(origin);
  guard.protect_file(recipe.text("detector.source"));
  return std::make_unique<Results>(session, std::move(guard),
                                   TrainedNetwork::writers(recipe, output, session.registry()),
                                   description());
}

}  // namespace toolkit
