#pragma once

#include <string>

#include "host/network/network.hpp"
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
  std::vector<fs::path> others{};  ///< Further checkpoints, for an ensemble.
  bool probabilities = false;      ///< Turn on the codec's option of that name, if it has one.
};

struct OutputRequest {
  fs::path folder;  ///< If empty, nothing is written.
  bool overlay = false;
  std::string address{};  ///< If set, the folder is new, and the caller uploads it there.
  Strings formats{};      ///< Writers that run besides the recipe's.
};

/// Weights, with the recipe that they go with and the user's changes to it.
class TrainedNetwork {
 public:
  /// Only scoring takes the data, the loss and the metrics from the checkpoint.
  enum class Use : uint8_t { kPredicting, kScoring };

  /// Also applies the recipe's device and threads to the process.
  TrainedNetwork(Session& session, const NetworkSource& source, Use use = Use::kPredicting);

  const Recipe& recipe() const { return recipe_; }
  const NetworkSource& source() const { return source_; }
  /// The file of weights.
  const std::string& origin() const { return origin_; }
  /// Its recipe is null if the weights are bare.
  const Checkpoint& checkpoint() const { return checkpoint_; }

  /// The task, for when there is no dataset to describe it.
  Json description() const;

  /// Null until it is set, as `ensure_calibration` does.
  const std::shared_ptr<const Calibration>& calibration() const { return calibration_; }
  void set_calibration(std::shared_ptr<const Calibration> given) {
    calibration_ = std::move(given);
  }

  /// Initialises the model with these weights, which must cover it, and then lets go of them. For
  /// several models, call this on copies, which are cheap.
  void move_into(Model& model);
  /// The same, and adds the further members of an ensemble, and the calibration.
  void move_into(Network& network);
  /// Likewise, for a caller that makes the further models itself.
  void move_members_into(const std::function<Model&()>& add_member);

  /// The further checkpoints, if any is another network than this one, which cannot be a member.
  const std::vector<NetworkSource>& partners() const { return partners_; }
  /// Whether all its networks trained on the same samples.
  bool shares_split() const { return shares_split_; }
  /// The network whose prediction this one takes as an input, in a cascade.
  const std::optional<NetworkSource>& previous_stage() const { return previous_stage_; }

  /// The recipe's writer, and those that are asked for.
  static std::vector<Json> writers(const Recipe& recipe, const OutputRequest& output,
                                   const Registry& registry);

 private:
  void join_others(const NetworkSource& source);
  void fill(Model& model, Tensors weights) const;

  Session& session_;
  NetworkSource source_;
  std::string origin_;
  Checkpoint checkpoint_;
  Recipe recipe_;
  std::vector<NetworkSource> partners_;
  std::optional<NetworkSource> previous_stage_;
  std::shared_ptr<const Calibration> calibration_;
  bool shares_split_ = true;
};

/// What the user has set that suits any network, such as the device.
Json shared_settings(const Json& user);

/// The plugin that a checkpoint, or a run's folder, was trained with.
std::string plugin_of_checkpoint(Session& session, const fs::path& checkpoint);

/// Whether the place holds a trained network, and so is no input.
bool is_trained_network(const Registry& registry, const fs::path& place);

/// The parameters of a plugin's model at its defaults, or null if it has no model.
Json count_parameters(Session& session, const std::string& plugin);

}  // namespace toolkit
