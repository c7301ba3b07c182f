#pragma once

#include "host/infer/companions.hpp"
#include "host/infer/first_stage.hpp"
#include "host/infer/results.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

/// A trained network as toolkit-predict runs it, for files and for streams alike.
struct Predicting {
  /// Takes the weights out of `trained`. `user` is the user's keys.
  Predicting(Session& session, TrainedNetwork& trained, const Json& user);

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
