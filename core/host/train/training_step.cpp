#include "host/train/training_step.hpp"

#include <cstring>

#include <ATen/core/grad_mode.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>

#include "host/ops/ordered.hpp"
#include "host/train/image_bytes.hpp"

namespace toolkit {
namespace {

std::vector<at::Tensor> values_of(const std::vector<const Slot*>& slots) {
  std::vector<at::Tensor> values;
  values.reserve(slots.size());
  for (const Slot* slot : slots) values.push_back(slot->value);
  return values;
}

/// Why no step of such a run can be a graph; or "".
std::string reason_against_graphs(const Recipe& recipe, at::Device device, bool has_pipeline,
                                  const BatchStatistics& statistics) {
  if (recipe.text("kernels") != "fast") return "kernels is " + recipe.text("kernels");
  if (!GraphCapture::serves(device)) return "this build has none; it needs CUDA's headers";
  if (has_pipeline || recipe.get<int64_t>("parallel.micro_batches") > 1)
    return "the run has a pipeline, micro-batches or recomputation";
  return statistics.pools() ? "batch norm's statistics are pooled" : "";
}

}  // namespace

TrainingStep::TrainingStep(Model& model, World& world, const Recipe& recipe,
                           std::vector<int64_t> segments)
    : model_(model),
      state_(model.state()),
      world_(world),
      precision_(Precision::from(recipe, state_.device())),
      sync_norm_(recipe.get<bool>("parallel.sync_norm")),
      copier_(state_.device()),
      buffers_(state_),
      statistics_(sync_norm_ ? world.norms() : Group(), recipe.get<bool>("parallel.deferred_norm")),
      buckets_(world.replicas(), values_of(state_.trainable())),
      optimizer_(OptimizerOptions::from(recipe, model.description()), state_.trainable(),
                 world.chain(), state_.device()) {
  PipelineOptions options = pipeline_options(recipe, state_.device());
  options.segments = std::move(segments);
  if (options.needs_scheduler()) pipeline_.emplace(model, world, std::move(options), statistics_);
  if (!state_.device().is_cpu()) {
    const std::string reason =
        reason_against_graphs(recipe, state_.device(), pipeline_.has_value(), statistics_);
    if (reason.empty()) {
      graphed_.emplace(model, precision_.type, statistics_);
    } else {
      report_eager_steps(model.session(), reason);
    }
  }
  if (precision_.scale) scaler_.emplace(*precision_.scale, precision_.dynamic, state_.device());
  if (recipe.get<bool>("ema.enabled"))
    average_.emplace(state_, recipe.get<double>("ema.decay"), recipe.get<double>("ema.span"));
}

PipelineOptions TrainingStep::pipeline_options(const Recipe& recipe, at::Device device) {
  PipelineOptions options = PipelineOptions::from(recipe);
  options.precision = Precision::from(recipe, device).type;
  return options;
}

int64_t TrainingStep::copies_of_parameters(const Recipe& recipe) {
  return 2 + OptimizerOptions::from(recipe).copies() + (recipe.get<bool>("ema.enabled") ? 1 : 0);
}

void TrainingStep::begin() {
  for (const auto& [name, tensor] : state_.tensors())
    world_.replicas().copy_from_first(as_stored(tensor));
  round_weights();
  if (average_) average_->restart();
}

void TrainingStep::require_fit(const std::vector<Batch>& batches) {
  if (!sync_norm_) return;
  Json pattern = Json::array();
  for (const Batch& batch : batches) pattern.push_back(batch.continues);
  const std::vector<Json> patterns = world_.replicas().gather_all(pattern);
  if (std::ranges::count(patterns, pattern) == std::ssize(patterns)) return;
  world_.together([] {
    throw InputError(
        "--sync needs each batch cut into as many micro-batches on every rank, but they differ; "
        "pass --micro-batches 1, or leave out --sync");
  });
}

Record TrainingStep::upload(const Batch& batch) const {
  return batch.on_device ? *batch.on_device : toolkit::upload(batch, copier_);
}

bool TrainingStep::fits(const Loss& loss, const Batch& batch, double share) {
  const KernelWarnings warnings(model_.session());
  const at::Device device = state_.device();
  const std::vector<at::Tensor> before = buffers_.read();
  const StepContext step_context{.training = true};
  bool has_memory = true;
  try {
    BatchStatistics statistics(Group(), /*deferred=*/false);
    Objective objective(loss, {batch}, step_context, Group(), /*with_measures=*/false);
    const Record inputs = upload(batch);
    objective
        .share_of(0, forward_whole(model_, inputs, step_context, precision_.type, statistics),
                  inputs)
        .backward();
  } catch (...) {
    // So cuDNN says that none of its kernels could get a workspace.
    const Error error = current_error();
    if (!is_out_of_memory(error) &&
        std::strstr(error.what(), "unable to find an engine") == nullptr)
      throw;
    has_memory = false;
  }
  for (const Slot* parameter : state_.trainable()) parameter->value.mutable_grad().reset();
  const at::NoGradGuard no_grad;
  buffers_.write(before);
  const auto room = static_cast<double>(allocated_bytes(device) + free_bytes(device));
  if (has_memory && static_cast<double>(peak_mebibytes(device) << 20) <= share * room) return true;
  forget_peak(device);
  return false;
}

Objective TrainingStep::accumulate(const Loss& loss, const std::vector<Batch>& batches,
                                   const StepContext& step, bool with_measures) {
  const KernelWarnings warnings(model_.session());
  const int64_t replica = world_.replicas().rank();
  const StepContext step_context = replica == 0 ? step : step / "replica" / replica;
  Objective objective;
  if (!pipeline_ || pipeline_->is_last())
    objective = {loss, batches, step_context, world_.replicas(), with_measures};

  for (int64_t next = 0; next < std::ssize(batches);) {
    const int64_t first = next;
    BatchWork work;
    for (; next < std::ssize(batches) && (next == first || batches[next].continues); ++next) {
      const Batch& batch = batches[next];
      work.inputs.push_back(upload(batch));
      work.step_contexts.push_back(step_context / next / "model");
    }
    work.objective = [&](int64_t micro_batch, const Record& outputs) {
      at::Tensor share = objective.share_of(first + micro_batch, outputs, work.inputs[micro_batch]);
      if (!scaler_) return share;
      objectives_ = objectives_.defined() ? objectives_.add(share.detach()) : share.detach();
      return share.mul(scaler_->scale());
    };
    if (next == std::ssize(batches)) work.before_last_backward = [&] { buckets_.begin(); };
    if (pipeline_) {
      pipeline_->train(work);
    } else if (graphed_) {
      graphed_->train(work);
    } else {
      train_whole(model_, work, precision_.type, statistics_);
    }
  }
  buckets_.finish();
  return objective;
}

Update TrainingStep::update(const Loss& loss, const std::vector<Batch>& batches,
                            const StepContext& step_context, double lr, bool with_measures) {
  const std::vector<at::Tensor> before = scaler_ ? buffers_.read() : std::vector<at::Tensor>();
  Update update{accumulate(loss, batches, step_context, with_measures)};

  const at::NoGradGuard no_grad;
  if (scaler_) {
    const at::Tensor overflow = scaler_->unscale(optimizer_.gradients());
    const at::Tensor bad_loss =
        objectives_.defined()
            ? std::exchange(objectives_, {}).isfinite().logical_not().sum(at::kFloat)
            : overflow.new_zeros({});
    const at::Tensor faults = at::stack({overflow, bad_loss});
    world_.all().sum(faults);
    update.skipped = faults.sum().clamp_max(1);
    scaler_->update(faults[0].gt(0), faults[1].gt(0));
    update.scale = scaler_->scale().clone();
  }
  optimizer_.step(lr, update.skipped);
  round_weights();

  // Each replica has moved its batch-norm statistics its own way, and a skipped step may have
  // ruined them.
  const bool diverged = world_.replicas().size() > 1;
  if (scaler_ || diverged) {
    std::vector<at::Tensor> rows = buffers_.read();
    for (size_t i = 0; i < rows.size(); ++i) {
      if (scaler_) rows[i] = at::where(update.skipped.gt(0), before[i], rows[i]);
      world_.replicas().copy_from_first(rows[i]);
    }
    buffers_.write(rows);
  }
  if (average_) average_->update(update.skipped, step_context.step);
  return update;
}

void TrainingStep::round_weights() const {
  if (!precision_.rounds_weights) return;
  for (const Slot* parameter : state_.trainable()) {
    const at::Tensor value = parameter->value.detach();
    value.copy_(value.to(precision_.type));
  }
}

Tensors TrainingStep::state() const {
  Tensors all = optimizer_.state();
  if (scaler_) all.merge(scaler_->state());
  if (average_) all.merge(average_->state());
  return all;
}

void TrainingStep::restore(const Tensors& saved) {
  if (average_) average_->restart();
  for (const auto& [name, tensor] : state()) {
    const auto found = saved.find(name);
    if (found != saved.end() && found->second.sizes() == tensor.sizes()) {
      // A static scale is the recipe's, which the user may have changed.
      if (precision_.dynamic || !name.ends_with("/loss_scale")) tensor.copy_(found->second);
    } else if (name.starts_with("optimizer/")) {
      throw InputError("the checkpoint has no fitting '{}'; start a new run from it with --weights",
                       name);
    }
  }
}

}  // namespace toolkit
