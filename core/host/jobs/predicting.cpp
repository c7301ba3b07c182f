#include "host/jobs/predicting.hpp"

#include "host/infer/detector_choice.hpp"
#include "host/infer/prediction_options.hpp"

namespace toolkit {

Predicting::Predicting(Session& session, TrainedNetwork& trained, const Json& user)
    : origin(trained.origin()),
      recipe(with_prediction_options(with_detector(session, trained, DetectorFallback::kAny), user,
                                     session.registry())),
      network(session, recipe, trained.description()) {
  trained.move_into(network);
  companions = std::make_unique<Companions>(session, trained);
  first_stage = FirstStage::for_inputs(session, recipe, description());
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
