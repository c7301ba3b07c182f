#pragma once

#include "host/infer/companions.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/infer/first_stage.hpp"
#include "host/infer/results.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

struct PredictingOptions {
  DetectorFallback detector = DetectorFallback::kAny;
  /// For int8: what to calibrate on, if a network's training data is not at hand.
  std::vector<InputFile> inputs{};
  bool stores_calibration = true;  ///< In the network's run.
};

/// A trained network as toolkit-predict runs it, for files and for streams alike, and as libtoolkit
/// does.
struct Predicting {
  /// Takes the weights out of `trained`. `user` is the user's keys.
  Predicting(Session& session, TrainedNetwork& trained, const Json& user,
             const PredictingOptions& options = {});

  const Json& description() const { return network.model().description(); }
  /// Their writers, which replace none of the files that the networks came from.
  std::unique_ptr<Results> open_results(Session& session, Guard guard,
                                        const OutputRequest& output) const;

  std::string origin;
  Recipe recipe;
  Network network;
  std::unique_ptr<Companions> companions;
  std::unique_ptr<FirstStage> first_stage;  ///< May be null.
};

}  // namespace toolkit
