#pragma once

#include <string>

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// A trained network: a checkpoint, or a plugin with a file of weights or with those that it
/// carries.
struct NetworkSource {
  fs::path checkpoint;
  std::string plugin;
  Json user;  ///< The user's changes to the recipe. With `plugin`, they may name the weights.
  bool averaged = false;  ///< Take the moving average of the weights, which a checkpoint may hold.
};

struct OutputRequest {
  fs::path folder;  ///< If empty, nothing is written.
  bool overlay = false;
  std::string address{};  ///< If set, the folder is new, and the caller uploads it there.
};

/// Weights, with the recipe that they go with and the user's changes to it.
class TrainedNetwork {
 public:
  /// Only scoring takes the data, the loss and the metrics from the checkpoint.
  enum class Use : uint8_t { kPredicting, kScoring };

  /// Also applies the recipe's device and threads to the process.
  TrainedNetwork(Session& session, const NetworkSource& source, Use use = Use::kPredicting);

  const Recipe& recipe() const { return recipe_; }
  /// The file of weights.
  const std::string& origin() const { return origin_; }
  /// Its recipe is null if the weights are bare.
  const Checkpoint& checkpoint() const { return checkpoint_; }

  /// The task, for when there is no dataset to describe it.
  Json description() const;

  /// Initialises the model with these weights, which must cover it, and then lets go of them. For
  /// several models, call this on copies, which are cheap.
  void move_into(Model& model);

  /// The recipe's writer, and if asked for, its overlay.
  static std::vector<Json> writers(const Recipe& recipe, const OutputRequest& output);

 private:
  Session& session_;
  std::string origin_;
  Checkpoint checkpoint_;
  Recipe recipe_;
};

/// The plugin that a checkpoint, or a run's folder, was trained with.
std::string plugin_of_checkpoint(Session& session, const fs::path& checkpoint);

/// The parameters of a plugin's model at its defaults, or null if it has no model.
Json count_parameters(Session& session, const std::string& plugin);

}  // namespace toolkit
