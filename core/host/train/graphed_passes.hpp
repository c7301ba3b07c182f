#pragma once

#include <list>

#include "host/pipeline/passes.hpp"
#include "host/train/captured_pass.hpp"

namespace toolkit {

void report_eager_steps(Monitor& monitor, const std::string& reason);

/// The forward and backward passes of a model on a GPU, replayed as graphs where that is seen to
/// be safe. The loss between them is always eager, so it may read values, as matching does.
///
/// A shape of batch is trained on eagerly twice. The second time it is also captured, and the
/// replay must give the eager results. Whatever speaks against graphs is logged, and ends them for
/// the rest of the run. Eager and replayed passes give the same bits.
class GraphedPasses {
 public:
  /// The model's state is initialised.
  GraphedPasses(const Model& model, at::ScalarType precision, BatchStatistics& statistics);

  /// As `train_whole`, for one micro-batch.
  void train(const BatchWork& work);
  /// Frees their memory, for when the batches may be of other shapes from now on.
  void drop_graphs();

 private:
  /// For one shape of batch.
  struct Graphs {
    PassTrace trace;
    std::optional<CapturedPass> pass{};
  };

  void train_eagerly(const BatchWork& work, const Record& outputs) const;
  void train_and_capture(Graphs& graphs, const BatchWork& work, const ForwardPass& forward);
  void replay(Graphs& graphs, const BatchWork& work, const ForwardPass& forward);
  /// Where each of the defined ones is kept.
  Gradients room_for(const Gradients& by_parameters);
  void add_gradients(const BatchWork& work, const Gradients& kept) const;
  void give_up(const std::string& reason);

  const Model& model_;
  at::Device device_;
  at::ScalarType precision_;
  BatchStatistics& statistics_;
  std::vector<at::Tensor> parameters_;
  Gradients room_;
  GraphCapture capture_;
  std::list<Graphs> graphs_;
  int64_t postponed_ = 0;  ///< Captures in a row.
  bool is_eager_ = false;
};

}  // namespace toolkit
