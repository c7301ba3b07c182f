#pragma once

#include <list>
#include <optional>

#include "host/graph/plan.hpp"
#include "host/ops/graph_capture.hpp"

namespace toolkit {

/// A model's forward pass in eval mode on a GPU. It is recorded and lowered for each shape of
/// input, and from that shape's third pass on replayed as a graph.
class GpuPlans {
 public:
  /// If a pass in float16 overflows, it and all later ones are in float32.
  GpuPlans(const Model& model, at::ScalarType precision) : model_(model), precision_(precision) {}

  /// From and to the GPU; nothing if the model cannot be recorded. Thread-safe.
  std::optional<Record> forward(const Record& batch);

 private:
  struct Graph {
    std::shared_ptr<void> pool;
    Record inputs{};
    Record outputs{};
    Replay replay{};

    Record operator()(const Record& batch) const;
  };
  struct Entry {
    Plan plan;
    int64_t passes = 0;
    std::optional<Graph> graph{};
  };

  /// Null if the model cannot be recorded.
  Entry* entry_for(const Record& batch);
  void capture(Entry& entry, const Record& batch, const Record& expected);

  const Model& model_;
  at::ScalarType precision_;
  std::list<Entry> entries_;  ///< The latest used comes first.
  int64_t dropped_graphs_ = 0;
  bool records_ = true;
  bool captures_ = true;
};

}  // namespace toolkit
