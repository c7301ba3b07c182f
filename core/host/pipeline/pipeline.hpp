#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "host/base/stopwatch.hpp"
#include "host/distributed/world.hpp"
#include "host/ops/batch_statistics.hpp"
#include "host/pipeline/passes.hpp"
#include "host/pipeline/plan.hpp"
#include "host/plugin/kinds.hpp"
#include "host/record/collate.hpp"

namespace toolkit {

enum class Recompute : uint8_t { kNever, kExceptLast, kAlways };

struct PipelineOptions {
  /// How many stages each segment has; empty for one segment that is the whole model. In a chain
  /// of several ranks each has one segment, and a single rank has them all.
  std::vector<int64_t> segments{};
  Recompute recompute = Recompute::kNever;
  PipelineOrder order = PipelineOrder::kFillDrain;
  at::ScalarType precision = at::kFloat;

  /// Without the segments and the precision.
  static PipelineOptions from(const Recipe& recipe);

  /// Whether the passes need a `Pipeline` to order them; otherwise `train_whole` does.
  bool needs_scheduler() const {
    return segments.size() > 1 || recompute != Recompute::kNever ||
           order != PipelineOrder::kFillDrain;
  }
};

/// This rank's part of the forward and backward passes. A field goes straight from the segment that
/// writes it to each that reads it, and its gradient straight back.
class Pipeline {
 public:
  Pipeline(const Model& model, World& world, PipelineOptions options, BatchStatistics& statistics);

  bool is_first() const { return own_.front() == 0; }
  bool is_last() const { return own_.back() + 1 == std::ssize(segments_); }

  /// The first partition, which alone loads data, gives the others what they need of `batches`.
  std::vector<Batch> share(std::vector<Batch> batches) const;

  /// Adds to the gradients of this rank's parameters.
  void train(const BatchWork& work);
  /// The time that `train` has taken, without its waits for other partitions.
  double busy_seconds() const { return busy_seconds_; }

  /// On the first partition, runs `body`, which may call `predict`; the others serve it meanwhile.
  void with_predictions(const std::function<void()>& body);
  /// The model's outputs in eval mode, from and to the CPU.
  Record predict(const Record& batch);

 private:
  struct Segment {
    size_t begin = 0;  ///< In the model's stages.
    size_t end = 0;
    Strings from_batch{};
    std::map<int64_t, Strings> from{};  ///< The fields that it reads, by earlier segment.
    std::map<int64_t, Strings> to{};    ///< Those that it gives, by later segment.
  };
  /// What a segment keeps of a micro-batch between the two passes.
  struct Kept {
    Record inputs;
    Record outputs;  ///< Empty if they are to be recomputed.
  };

  void connect();
  void post(int64_t from, int64_t to, Record record);
  Record collect(int64_t from, int64_t to);
  void await_posted();

  Record compute(int64_t segment, const Record& inputs, const StepContext& step_context) const;
  Kept forward(int64_t segment, const Record& batch, const StepContext& step_context);
  StepContext step_context_of(const BatchWork& work, int64_t micro_batch);
  std::vector<Kept> forward_own(const BatchWork& work, int64_t micro_batch, bool backward_is_next);
  void backward(int64_t segment, Kept kept, const BatchWork& work, int64_t micro_batch);
  void propagate(int64_t segment, const Record& outputs);
  Record predict_own(const Record& batch);

  const Model& model_;
  World& world_;
  PipelineOptions options_;
  BatchStatistics& statistics_;
  std::vector<Segment> segments_;
  std::vector<int64_t> own_;
  std::map<std::pair<int64_t, int64_t>, Record> local_post_;
  std::map<std::pair<int64_t, int64_t>, std::deque<Group::Wait>> posted_;
  double waited_ = 0;
  double busy_seconds_ = 0;
};

}  // namespace toolkit
