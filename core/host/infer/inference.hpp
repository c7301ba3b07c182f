#pragma once

#include <functional>
#include <optional>
#include <string>

#include "host/data/collate.hpp"
#include "host/model/network.hpp"

namespace toolkit {

struct Inference {
  std::string label;  ///< For the progress bar; without one there is none.
  int64_t count = 0;
  /// Source `index`, or nothing if it is to be skipped. Runs on the workers.
  std::function<std::optional<Record>(int64_t index)> load;
  /// Called for each source, in order.
  std::function<void(const Record& source, const Record& prediction)> on_prediction;
  /// If set, samples get their training targets, and this sees each batch with its outputs.
  std::function<void(const Batch& batch, const Record& outputs)> on_batch{};
};

int64_t inference_batch_size(const Recipe& recipe);

/// The prediction for one source, whole and on the calling thread. Thread-safe.
Record predict_one(const Network& network, const Record& source);

/// The one way from sources to predictions, in bounded memory.
void run_inference(Session& session, const Recipe& recipe, const Network& network,
                   const Inference& inference);

}  // namespace toolkit
