#include "host/pipeline/pipeline.hpp"

#include <numeric>

#include <ATen/core/grad_mode.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/autograd.h>

#include "host/ops/autocast.hpp"
#include "host/ops/device.hpp"

namespace toolkit {
namespace {

Record only(Record record, const Strings& names) {
  std::erase_if(record.fields,
                [&](const Field& field) { return std::ranges::count(names, field.name) == 0; });
  return record;
}

/// The gradients of those named fields that have one.
Record gradients_in(const Record& leaves, const Strings& names) {
  Record gradients;
  for (const Field& field : only(leaves, names).fields) {
    if (field.tensor.grad().defined()) gradients.set({field.name, field.tensor.grad()});
  }
  return gradients;
}

}  // namespace

PipelineOptions PipelineOptions::from(const Recipe& recipe) {
  std::string recompute = recipe.text("parallel.recompute");
  if (recompute == "auto") recompute = recipe.at("parallel.pipeline") > 1 ? "except_last" : "never";
  return {.recompute = recompute == "never"    ? Recompute::kNever
                       : recompute == "always" ? Recompute::kAlways
                                               : Recompute::kExceptLast,
          .order = recipe.text("parallel.order") == "1f1b" ? PipelineOrder::kOneForwardOneBackward
                                                           : PipelineOrder::kFillDrain};
}

Pipeline::Pipeline(const Model& model, World& world, PipelineOptions options,
                   BatchStatistics& statistics)
    : model_(model), world_(world), options_(std::move(options)), statistics_(statistics) {
  size_t begin = 0;
  for (const int64_t length : options_.segments) {
    segments_.push_back({.begin = begin, .end = begin + length});
    begin += length;
  }
  if (segments_.empty()) segments_.emplace_back();
  own_.resize(segments_.size() / world.chain().size());
  std::iota(own_.begin(), own_.end(), world.chain().rank());
  connect();
}

void Pipeline::connect() {
  std::map<std::string, int64_t> writers;
  for (int64_t index = 0; index < std::ssize(segments_); ++index) {
    Segment& segment = segments_[index];
    for (size_t stage = segment.begin; stage < segment.end; ++stage) {
      for (const std::string& field : model_.stages()[stage].reads) {
        const auto writer = writers.find(field);
        if (writer == writers.end()) {
          segment.from_batch.push_back(field);
        } else if (writer->second != index) {
          segment.from[writer->second].push_back(field);
          segments_[writer->second].to[index].push_back(field);
        }
      }
      for (const std::string& field : model_.stages()[stage].writes) writers[field] = index;
    }
  }
}

std::vector<Batch> Pipeline::share(std::vector<Batch> batches) const {
  const Group& chain = world_.chain();
  if (!is_first()) {
    const Message message = chain.receive(0);
    for (size_t i = 0; i < message.records.size(); ++i) {
      batches.push_back({.record = message.records[i],
                         .names = message.note[i]["names"],
                         .continues = message.note[i]["continues"]});
    }
    return batches;
  }
  for (int64_t peer = 1; peer < chain.size(); ++peer) {
    Message message;
    for (const Batch& batch : batches) {
      message.note.push_back({{"names", batch.names}, {"continues", batch.continues}});
      // The last partition has the loss, which may read any field.
      message.records.push_back(
          peer + 1 == chain.size() ? batch.record : only(batch.record, segments_[peer].from_batch));
    }
    chain.send(peer, message)();
  }
  return batches;
}

void Pipeline::post(int64_t from, int64_t to, Record record) {
  if (world_.chain().size() == 1) {
    local_post_[{from, to}] = std::move(record);
    return;
  }
  const Group& chain = from < to ? world_.chain() : world_.chain_back();
  posted_[{from, to}].push_back(chain.send(to, {.records = {std::move(record)}}));
}

Record Pipeline::collect(int64_t from, int64_t to) {
  if (world_.chain().size() == 1) return std::exchange(local_post_.at({from, to}), {});
  RECORD_USER_SCOPE("receive");
  const Stopwatch watch;
  const Group& chain = from < to ? world_.chain() : world_.chain_back();
  Record record = chain.receive(from, model_.state().device()).records.at(0);
  waited_ += watch.seconds();
  // A gradient shows that an output has arrived, which need not be held any longer.
  if (auto& earlier = posted_[{to, from}]; from > to && !earlier.empty()) {
    earlier.front()();
    earlier.pop_front();
  }
  return record;
}

void Pipeline::await_posted() {
  const Stopwatch watch;
  for (const auto& [link, waits] : std::exchange(posted_, {})) {
    for (const Group::Wait& wait : waits) wait();
  }
  waited_ += watch.seconds();
}

Record Pipeline::compute(int64_t segment, const Record& inputs,
                         const StepContext& step_context) const {
  RECORD_USER_SCOPE("forward");
  const Autocast autocast(model_.state().device().type(),
                          step_context.training ? options_.precision : at::kFloat);
  if (segments_.size() == 1) return model_.forward(inputs, step_context);
  const Segment& own = segments_[segment];
  Record live = run_stages(model_.stages(), own.begin, own.end, inputs,
                           [&](size_t stage, const Record& read) {
                             return model_.run_stage(stage, read, step_context);
                           });
  if (own.end == model_.stages().size()) return live;
  Strings given;
  for (const auto& [reader, fields] : own.to)
    given.insert(given.end(), fields.begin(), fields.end());
  return only(live, given);
}

Pipeline::Kept Pipeline::forward(int64_t segment, const Record& batch,
                                 const StepContext& step_context) {
  const Segment& own = segments_[segment];
  Kept kept{.inputs = segments_.size() == 1 ? batch : only(batch, own.from_batch), .outputs = {}};
  for (const auto& [writer, names] : own.from) {
    for (Field& field : collect(writer, segment).fields) {
      field.tensor = field.tensor.detach();
      field.tensor.set_requires_grad(step_context.training && field.tensor.is_floating_point());
      kept.inputs.set(std::move(field));
    }
  }
  kept.outputs = compute(segment, kept.inputs, step_context);
  for (const auto& [reader, names] : own.to) post(segment, reader, only(kept.outputs, names));
  return kept;
}

// Gradients are collected and posted from the last segment down, as they come to exist. In another
// order, NCCL's first exchange between two ranks could wait for a third.
void Pipeline::propagate(int64_t segment, const Record& outputs) {
  std::vector<at::Tensor> roots;
  std::vector<at::Tensor> gradients;
  const auto& readers = segments_[segment].to;
  for (auto reader = readers.rbegin(); reader != readers.rend(); ++reader) {
    for (const Field& gradient : collect(reader->first, segment).fields) {
      const at::Tensor& output = outputs.find(gradient.name)->tensor;
      if (!output.requires_grad()) continue;
      roots.push_back(output);
      gradients.push_back(gradient.tensor);
    }
  }
  RECORD_USER_SCOPE("backward");
  if (!roots.empty()) torch::autograd::backward(roots, gradients);
}

void Pipeline::backward(int64_t segment, Kept kept, const BatchWork& work, int64_t micro_batch) {
  if (kept.outputs.fields.empty()) {
    statistics_.set_repeating(true);
    kept.outputs = compute(segment, kept.inputs, step_context_of(work, micro_batch));
    statistics_.set_repeating(false);
  }
  if (segment + 1 == std::ssize(segments_)) {
    const at::Tensor objective = work.objective(micro_batch, std::exchange(kept.outputs, {}));
    RECORD_USER_SCOPE("backward");
    objective.backward();
  } else {
    propagate(segment, kept.outputs);
  }
  const auto& writers = segments_[segment].from;
  for (auto writer = writers.rbegin(); writer != writers.rend(); ++writer)
    post(segment, writer->first, gradients_in(kept.inputs, writer->second));
}

StepContext Pipeline::step_context_of(const BatchWork& work, int64_t micro_batch) {
  StepContext step_context = work.step_contexts.at(micro_batch);
  step_context.statistics = &statistics_;
  return step_context;
}

std::vector<Pipeline::Kept> Pipeline::forward_own(const BatchWork& work, int64_t micro_batch,
                                                  bool backward_is_next) {
  std::vector<Kept> kept;
  for (const int64_t segment : own_) {
    // Recomputing what is needed at once would save nothing.
    const bool spared =
        options_.recompute == Recompute::kExceptLast && backward_is_next && segment == own_.back();
    const bool keeps_graph = options_.recompute == Recompute::kNever || spared;
    const at::AutoGradMode mode(keeps_graph);
    kept.push_back(forward(segment, work.inputs[micro_batch], step_context_of(work, micro_batch)));
    if (!keeps_graph) kept.back().outputs = {};
  }
  return kept;
}

void Pipeline::train(const BatchWork& work) {
  const Stopwatch watch;
  waited_ = 0;
  const std::vector<Pass> passes = passes_of(options_.order, std::ssize(work.inputs),
                                             world_.chain().size() - 1 - world_.chain().rank());
  std::vector<std::vector<Kept>> kept(work.inputs.size());
  for (size_t tick = 0; tick < passes.size(); ++tick) {
    const int64_t micro_batch = passes[tick].micro_batch;
    if (passes[tick].forward) {
      kept[micro_batch] =
          forward_own(work, micro_batch, passes[tick + 1] == Pass{false, micro_batch});
      continue;
    }
    if (tick + 1 == passes.size() && work.before_last_backward) work.before_last_backward();
    for (size_t i = own_.size(); i-- > 0;)
      backward(own_[i], std::move(kept[micro_batch][i]), work, micro_batch);
  }
  statistics_.commit();
  await_posted();
  busy_seconds_ += watch.seconds() - waited_;
}

/// The last partition's are the model's outputs.
Record Pipeline::predict_own(const Record& batch) {
  const at::NoGradGuard no_grad;
  const Record outputs =
      forward(own_.front(), to_device(batch, model_.state().device()), {}).outputs;
  await_posted();
  return is_last() ? to_device(outputs, at::kCPU) : Record();
}

void Pipeline::with_predictions(const std::function<void()>& body) {
  const Group& chain = world_.chain();
  std::exception_ptr thrown;
  if (is_first()) {
    try {
      body();
    } catch (...) {
      if (world_.has_failed()) throw;
      thrown = std::current_exception();
    }
  }
  world_.vital([&] {
    for (int64_t peer = 1; is_first() && peer < chain.size(); ++peer) chain.send(peer, {})();
    while (!is_first()) {
      const Message request = chain.receive(0);
      if (request.records.empty()) break;
      Record outputs = predict_own(request.records[0]);
      if (is_last()) chain.send(0, {.records = {std::move(outputs)}})();
    }
  });
  if (thrown) std::rethrow_exception(thrown);
}

Record Pipeline::predict(const Record& batch) {
  const Group& chain = world_.chain();
  Record outputs;
  world_.vital([&] {
    for (int64_t peer = 1; peer < chain.size(); ++peer)
      chain.send(peer, {.records = {only(batch, segments_[peer].from_batch)}})();
    predict_own(only(batch, segments_[0].from_batch));
    outputs = chain.receive(chain.size() - 1).records.at(0);
  });
  return outputs;
}

}  // namespace toolkit
