#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "host/record/record.hpp"

namespace toolkit {

class FoldedConvolutions;
class Model;
class Plan;

/// A model's forward pass in eval mode, recorded once for each shape of input and then replayed.
/// A model that cannot be recorded, or is on a GPU, is called as it is. Its weights must not change
/// meanwhile.
class Predictor {
 public:
  /// Without `replays` nothing is recorded, which is quicker for a single pass.
  explicit Predictor(const Model& model, bool replays = true);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;
  ~Predictor();

  /// From and to the CPU. Thread-safe.
  Record forward(const Record& batch) const;

  /// Null if the model is called as it is.
  std::shared_ptr<const Plan> plan_for(const Record& batch) const;

 private:
  const Model& model_;
  mutable std::mutex mutex_;
  mutable bool replays_;
  mutable std::list<std::shared_ptr<const Plan>> plans_;  ///< The latest used comes first.
  std::unique_ptr<FoldedConvolutions> convolutions_;
};

}  // namespace toolkit
