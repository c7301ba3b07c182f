#pragma once

#include <optional>
#include <vector>

#include "host/distributed/buckets.hpp"
#include "host/ops/device.hpp"
#include "host/pipeline/pipeline.hpp"
#include "host/train/average.hpp"
#include "host/train/buffers.hpp"
#include "host/train/graphed_passes.hpp"
#include "host/train/objective.hpp"
#include "host/train/optimizer.hpp"
#include "host/train/precision.hpp"

namespace toolkit {

/// What an update of the weights leaves to be read from the device.
struct Update {
  Objective objective;
  at::Tensor skipped{};  ///< 1 or 0; undefined without a loss scale.
  at::Tensor scale{};    ///< The loss scale after it.
};

/// Updates this rank's part of a model, together with the other ranks, which make the same calls.
/// After each update, all the replicas hold the same state.
class TrainingStep {
 public:
  /// The model's state is initialised. `segments` are what `lay_out` gave.
  TrainingStep(Model& model, World& world, const Recipe& recipe,
               std::vector<int64_t> segments = {});

  /// The options of its pipeline, but for the segments.
  static PipelineOptions pipeline_options(const Recipe& recipe, at::Device device);
  /// How often it holds each trainable parameter.
  static int64_t copies_of_parameters(const Recipe& recipe);

  /// Once the model has its weights: takes the first replica's, and starts their average.
  void begin();

  /// Throws on all ranks, which stay in step, if they cannot train on their `batches` together.
  void require_fit(const std::vector<Batch>& batches);
  /// To the model's device.
  Record upload(const Batch& batch) const;
  /// Whether the passes over one batch stay within that share of the GPU's memory. Changes no
  /// state, and exchanges nothing.
  bool fits(const Loss& loss, const Batch& batch, double share);
  /// Leaves the gradients of `batches`, summed over the replicas, and times the loss scale.
  Objective accumulate(const Loss& loss, const std::vector<Batch>& batches, const StepContext& step,
                       bool with_measures = true);
  Update update(const Loss& loss, const std::vector<Batch>& batches,
                const StepContext& step_context, double lr, bool with_measures = true);

  /// For a new phase, whose batches may be larger.
  void drop_graphs() {
    if (graphed_) graphed_->drop_graphs();
  }

  /// Each is null without one.
  Pipeline* pipeline() { return pipeline_ ? &*pipeline_ : nullptr; }
  WeightAverage* average() { return average_ ? &*average_ : nullptr; }

  /// All that it carries from step to step, beside the model. Each name has a slash.
  Tensors state() const;
  void restore(const Tensors& saved);

 private:
  void round_weights() const;

  const Model& model_;
  ModelState& state_;
  World& world_;
  Precision precision_;
  bool sync_norm_;
  BatchCopier copier_;
  Buffers buffers_;
  BatchStatistics statistics_;
  std::optional<Pipeline> pipeline_;
  std::optional<GraphedPasses> graphed_;
  GradientBuckets buckets_;
  Optimizer optimizer_;
  std::optional<LossScaler> scaler_;
  std::optional<WeightAverage> average_;
  at::Tensor objectives_;  ///< The sum of this rank's, in the update under way.
};

}  // namespace toolkit
