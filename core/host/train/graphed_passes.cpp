#include "host/train/graphed_passes.hpp"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/empty_like.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include "host/ops/batch_statistics.hpp"
#include "host/ops/device.hpp"
#include "host/ops/replay_check.hpp"
#include "host/train/buffers.hpp"

namespace toolkit {
namespace {

/// Further shapes of batch are trained on eagerly.
constexpr size_t kMostShapes = 8;
/// A dynamic loss scale has long found its level after so many steps that are not finite.
constexpr int64_t kMostPostponed = 32;
/// Graphs keep their memory, and validation and any step that is not replayed need their own.
constexpr const char* kNoRoom = "the device has no memory for both the graphs and an eager pass";

/// The loss gets copies, which no later replay overwrites.
Gradients loss_gradients(const BatchWork& work, Record outputs) {
  for (Field& field : outputs.fields)
    field.tensor = field.tensor.detach().clone().requires_grad_(field.tensor.requires_grad());
  work.objective(0, outputs).backward();
  Gradients gradients;
  for (const Field& field : outputs.fields) gradients.push_back(field.tensor.grad());
  return gradients;
}

}  // namespace

void report_eager_steps(Monitor& monitor, const std::string& reason) {
  monitor.log_once(Level::kInfo, "Steps are eager, not replayed as graphs: " + reason);
}

GraphedPasses::GraphedPasses(const Model& model, at::ScalarType precision,
                             BatchStatistics& statistics)
    : model_(model),
      device_(model.state().device()),
      precision_(precision),
      statistics_(statistics),
      capture_(device_) {
  for (const Slot* slot : model.state().trainable()) parameters_.push_back(slot->value);
  room_.resize(parameters_.size());
}

void GraphedPasses::train(const BatchWork& work) {
  const ForwardPass forward = [&](const Record& inputs, PassWatcher* watcher) {
    StepContext step_context = work.step_contexts.at(0);
    step_context.watcher = watcher;
    return forward_whole(model_, inputs, step_context, precision_, statistics_);
  };
  const Record& batch = work.inputs.at(0);
  const auto found =
      std::ranges::find_if(graphs_, [&](const Graphs& graphs) { return graphs.trace.fits(batch); });
  if (found != graphs_.end())
    return found->pass ? replay(*found, work, forward) : train_and_capture(*found, work, forward);
  if (graphs_.size() == kMostShapes) {
    model_.session().log_once(
        Level::kInfo,
        fmt::format("The batches have over {} shapes, so not all are replayed", kMostShapes));
    const auto once = std::ranges::find_if(graphs_, [](const Graphs& it) { return !it.pass; });
    if (once != graphs_.end()) graphs_.erase(once);
  }
  if (is_eager_ || graphs_.size() == kMostShapes)
    return train_eagerly(work, forward(batch, nullptr));
  PassTrace trace(device_);
  train_eagerly(work, trace.record(forward, batch));
  if (!trace.obstacle().empty()) return give_up("the model " + trace.obstacle());
  graphs_.push_back({std::move(trace)});
}

void GraphedPasses::train_eagerly(const BatchWork& work, const Record& outputs) const {
  const Gradients by_outputs = loss_gradients(work, outputs);
  if (work.before_last_backward) work.before_last_backward();
  RECORD_USER_SCOPE("backward");
  backward_from(outputs, by_outputs);
}

void GraphedPasses::train_and_capture(Graphs& graphs, const BatchWork& work,
                                      const ForwardPass& forward) {
  const Record& batch = work.inputs.at(0);
  if (postponed_ == kMostPostponed || !has_room_for(2, device_)) {
    give_up(postponed_ == kMostPostponed ? "the model's numbers are never all finite" : kNoRoom);
    return train_eagerly(work, forward(batch, nullptr));
  }
  const Buffers buffers(model_.state());
  const std::vector<at::Tensor> before = buffers.read();
  Record outputs = graphs.trace.record(forward, batch);
  if (!graphs.trace.obstacle().empty()) {
    give_up("the model " + graphs.trace.obstacle());
    return train_eagerly(work, outputs);
  }
  const Gradients by_outputs = loss_gradients(work, outputs);
  const Gradients by_parameters = gradients_from(outputs, by_outputs, parameters_);
  const Gradients kept = room_for(by_parameters);
  const std::vector<at::Tensor> after = buffers.read();
  const std::array expected{in_one_row(std::exchange(outputs, {}), device_),
                            in_one_row(by_parameters, device_), in_one_row(after, device_)};

  // A step that has overflowed would prove nothing, so the next one is taken.
  postponed_ = std::ranges::all_of(expected, is_all_finite) ? 0 : postponed_ + 1;
  if (postponed_ == 0) {
    std::string fault;
    try {
      const CapturedPass& pass = graphs.pass.emplace(
          capture_, CapturedPass::Example{forward, graphs.trace, batch, by_outputs, parameters_},
          kept);
      buffers.write(before);
      const std::array found{in_one_row(pass.forward(batch), device_),
                             in_one_row(pass.backward(by_outputs), device_),
                             in_one_row(buffers.read(), device_)};
      if (!std::ranges::equal(expected, found, replay_agrees))
        fault = "the first replay differed from an eager step";
    } catch (...) {
      fault = capture_failure();
    }
    buffers.write(after);
    if (fault.empty() && !has_room_for(1.2, device_)) fault = kNoRoom;
    if (fault.empty()) {
      model_.session().log_once(Level::kInfo, "The model's passes are replayed as graphs");
    } else {
      give_up(fault);
    }
  }
  copy_gradients(kept, by_parameters);
  add_gradients(work, kept);
}

void GraphedPasses::replay(Graphs& graphs, const BatchWork& work, const ForwardPass& forward) {
  const Record& batch = work.inputs.at(0);
  if (!graphs.pass || !graphs.trace.confirm(forward, batch)) {
    give_up("the model " + graphs.trace.obstacle());
    return train_eagerly(work, forward(batch, nullptr));
  }
  const Gradients by_outputs = loss_gradients(work, graphs.pass->forward(batch));
  RECORD_USER_SCOPE("backward");
  if (graphs.pass->fits(by_outputs)) return add_gradients(work, graphs.pass->backward(by_outputs));

  give_up("the loss does not use the same outputs in every step");
  // The replay has moved the running statistics already.
  statistics_.set_repeating(true);
  const auto restore = c10::make_scope_exit([this] { statistics_.set_repeating(false); });
  if (work.before_last_backward) work.before_last_backward();
  backward_from(forward(batch, nullptr), by_outputs);
}

Gradients GraphedPasses::room_for(const Gradients& by_parameters) {
  Gradients kept(room_.size());
  for (size_t i = 0; i < kept.size(); ++i) {
    if (!by_parameters[i].defined()) continue;
    if (!room_[i].defined()) room_[i] = at::empty_like(parameters_[i]);
    kept[i] = room_[i];
  }
  return kept;
}

void GraphedPasses::add_gradients(const BatchWork& work, const Gradients& kept) const {
  const bool is_last = static_cast<bool>(work.before_last_backward);
  if (is_last) work.before_last_backward();
  std::vector<at::Tensor> sums;
  std::vector<at::Tensor> addends;
  for (size_t i = 0; i < kept.size(); ++i) {
    if (!kept[i].defined()) continue;
    if (at::Tensor& gradient = parameters_[i].mutable_grad(); gradient.defined()) {
      sums.push_back(gradient);
      addends.push_back(kept[i]);
    } else {
      // The optimiser is done with the last batch's before the next replay.
      gradient = is_last ? kept[i] : kept[i].clone();
    }
  }
  if (!sums.empty()) at::_foreach_add_(sums, addends);
}

void GraphedPasses::give_up(const std::string& reason) {
  report_eager_steps(model_.session(), reason);
  is_eager_ = true;
  drop_graphs();
}

void GraphedPasses::drop_graphs() {
  graphs_.clear();
  capture_.forget_pool();
  room_.assign(room_.size(), {});
}

}  // namespace toolkit
