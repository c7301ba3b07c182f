#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "host/graph/predictor.hpp"
#include "host/network/network.hpp"
#include "host/record/collate.hpp"

namespace toolkit {

using Combine = std::function<Record(const Record& source, Record prediction)>;

struct Inference {
  std::string label;  ///< For the progress bar; without one there is none.
  int64_t count = 0;  ///< With `advance_to`, the most that there may be.
  /// Source `index`, or nothing if it is to be skipped. Runs on the workers.
  std::function<std::optional<Record>(int64_t index)> load;
  /// Called for each source, in order.
  std::function<void(const Record& source, const Record& prediction)> on_prediction;
  /// If set, samples get their training targets, and this sees each batch with its outputs. If
  /// those are on a GPU, so is the batch's `on_device`.
  std::function<void(const Batch& batch, const Record& outputs)> on_batch{};
  /// If set, a source that cannot be read or prepared, or is too large for memory, is skipped,
  /// and this is told why. It may run on the workers.
  std::function<void(int64_t index, const std::string& message)> on_bad_input{};
  /// Whether work that is a single batch may go unrecorded, which is quicker but rounds
  /// differently.
  bool may_skip_recording = false;
  /// If set, it takes the place of the model's forward pass.
  std::function<Record(const Record& batch)> forward{};
  /// What a message calls the source, if memory runs out.
  std::function<std::string(int64_t index)> name_of{};
  /// If set, it changes each source's prediction before the codec refines that.
  Combine combine{};
  /// If set, it is called before each source is used, and says whether that exists.
  std::function<bool(int64_t index)> advance_to{};
  /// Whether `on_prediction` runs on a thread of its own, and a processor predicts for several
  /// sources side by side, instead of in batches. It excludes `on_batch` and `forward`.
  bool overlaps = false;
};

/// A network whose weights stay as they are for now, so that its forward pass can be recorded.
struct FrozenGraph {
  FrozenGraph(const Network& frozen, PredictorOptions options) : network(frozen) {
    if (!options.calibration) options.calibration = frozen.calibration();
    options.sets_weights_aside = frozen.has_final_weights();
    predictors.emplace_back(frozen.model(), options);
    for (const Model& member : frozen.members()) predictors.emplace_back(member, options);
  }

  const Network& network;
  std::deque<Predictor> predictors;  ///< One for each member of an ensemble.
};

int64_t inference_batch_size(const Recipe& recipe);

/// The prediction for one source, on the calling thread. Thread-safe.
Record predict_one(Session& session, const Recipe& recipe, const FrozenGraph& frozen,
                   const Record& source, const Combine& combine = {});

/// The one way from sources to predictions, in bounded memory.
void run_inference(Session& session, const Recipe& recipe, const FrozenGraph& frozen,
                   const Inference& inference);

}  // namespace toolkit
