#include "host/graph/gpu_plans.hpp"

#include <map>
#include <mutex>

#include "host/graph/lowering.hpp"
#include "host/ops/device.hpp"
#include "host/ops/replay_check.hpp"
#include "host/plugin/kinds.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {
namespace {

/// Each has its own folded weights.
constexpr size_t kKeptGpuPlans = 4;

/// With more shapes coming and going than this, a capture would seldom pay.
constexpr int64_t kMostDroppedGraphs = 8;

/// All graphs of predictions on a GPU share a stream and a pool. cuBLAS keeps a workspace for each
/// stream, in the pool of the graph that first needed it, so that pool must outlive the others.
struct PredictionPool {
  GraphCapture capture;
  std::weak_ptr<void> users{};

  static PredictionPool& of(at::Device device) {
    static std::map<at::DeviceIndex, PredictionPool> pools;
    if (!pools.contains(device.index()))
      pools.emplace(device.index(), PredictionPool{GraphCapture(device)});
    return pools.at(device.index());
  }

  /// To be held for as long as a graph lives.
  std::shared_ptr<void> lease() {
    if (std::shared_ptr<void> held = users.lock()) return held;
    capture.forget_pool();
    std::shared_ptr<void> first = std::make_shared<bool>();
    users = first;
    return first;
  }
};

Record cloned(Record record) {
  for (Field& field : record.fields) field.tensor = field.tensor.clone();
  return record;
}

}  // namespace

Record GpuPlans::Graph::operator()(const Record& batch) const {
  for (const Field& input : inputs.fields) input.tensor.copy_(batch.find(input.name)->tensor);
  replay();
  return cloned(outputs);
}

std::optional<Record> GpuPlans::forward(const Record& batch) {
  // For all models, since a capture fails if another thread begins one, or waits for the GPU.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const at::Device device = model_.state().device();
  while (Entry* const entry = entry_for(batch)) {
    Record outputs = entry->graph ? (*entry->graph)(batch) : entry->plan.run(batch);
    if (precision_ == at::kFloat || is_all_finite(in_one_row(outputs, device))) {
      if (++entry->passes == 2) capture(*entry, batch, outputs);
      return outputs;
    }
    model_.session().log_once(Level::kInfo,
                              "The model overflows in float16, so it now predicts in float32");
    precision_ = at::kFloat;
    entries_.clear();
  }
  return std::nullopt;
}

GpuPlans::Entry* GpuPlans::entry_for(const Record& batch) {
  if (!records_) return nullptr;
  const auto found =
      std::ranges::find_if(entries_, [&](const Entry& entry) { return entry.plan.fits(batch); });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return &entries_.front();
  }
  if (entries_.size() == kKeptGpuPlans) {
    if (entries_.back().graph && ++dropped_graphs_ == kMostDroppedGraphs) captures_ = false;
    entries_.pop_back();
  }
  try {
    entries_.push_front(
        {Plan(lowered(record(model_, batch), model_.state().device(), precision_))});
  } catch (const Unrecordable& reason) {
    model_.session().log_once(
        Level::kInfo,
        fmt::format("Predicting in float32, as the model cannot be recorded: {}", reason.what()));
    records_ = false;
    return nullptr;
  }
  if (precision_ != at::kFloat) {
    model_.session().log_once(Level::kInfo,
                              fmt::format("Predicting in {}; --precision fp32 keeps float32",
                                          precision_ == at::kHalf ? "float16" : "bfloat16"));
  }
  return &entries_.front();
}

void GpuPlans::capture(Entry& entry, const Record& batch, const Record& expected) {
  const at::Device device = model_.state().device();
  // A graph keeps its memory, and a pass over another shape needs its own.
  if (!captures_ || !GraphCapture::serves(device) || !has_room_for(2, device)) return;
  std::string fault = "the first replay differed from an eager pass";
  try {
    PredictionPool& pool = PredictionPool::of(device);
    Graph graph{pool.lease()};
    for (const Port& port : entry.plan.inputs())
      graph.inputs.set({port.name, batch.find(port.name)->tensor.clone()});
    graph.replay = pool.capture([&] { graph.outputs = entry.plan.run(graph.inputs); });
    if (replay_agrees(in_one_row(expected, device), in_one_row(graph(batch), device))) {
      entry.graph = std::move(graph);
      return;
    }
  } catch (...) {
    fault = capture_failure();
  }
  captures_ = false;
  model_.session().log_once(Level::kInfo, "Prediction is not replayed as a graph: " + fault);
}

}  // namespace toolkit
