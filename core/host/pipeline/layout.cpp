#include "host/pipeline/layout.hpp"

#include <cmath>
#include <numeric>

#include <ATen/ops/ones_like.h>
#include <torch/csrc/autograd/autograd.h>

#include "host/ops/autocast.hpp"
#include "host/ops/device.hpp"

namespace toolkit {
namespace {

/// The stages are measured this often, the first time only to warm up.
constexpr int kTrialRounds = 3;

/// Of one micro-batch.
struct StageCost {
  double seconds = std::numeric_limits<double>::infinity();
  double kept_bytes = 0;     ///< What its forward pass leaves allocated.
  double passing_bytes = 0;  ///< What is allocated for one micro-batch at a time.
  double parameter_bytes = 0;
};

/// Times `forward` on leaves of its own, with the backward pass of all that it gives.
Record measure_passes(const std::function<Record(const Record&)>& forward, const Record& inputs,
                      at::Device device, StageCost& cost) {
  synchronize(device);
  const Stopwatch watch;
  const int64_t before = allocated_bytes(device);
  Record outputs = forward(inputs);
  cost.kept_bytes = static_cast<double>(std::max<int64_t>(allocated_bytes(device) - before, 0));
  std::vector<at::Tensor> roots;
  std::vector<at::Tensor> gradients;
  for (Field& field : outputs.fields) {
    if (!field.tensor.requires_grad()) continue;
    roots.push_back(field.tensor);
    gradients.push_back(at::ones_like(field.tensor));
    field.tensor = field.tensor.detach().requires_grad_();
  }
  if (!roots.empty()) torch::autograd::backward(roots, gradients);
  synchronize(device);
  cost.seconds = std::min(cost.seconds, watch.seconds());
  return outputs;
}

/// The loss counts towards the last stage.
std::vector<StageCost> measure_stages(Model& model, const Loss& loss, const Record& batch,
                                      at::ScalarType precision) {
  ModelState& state = model.state();
  const std::vector<Stage>& stages = model.stages();
  const StepContext step_context{.training = true};
  std::vector<StageCost> costs(stages.size());
  StageCost of_loss;
  const auto run = [&](size_t index, const Record& inputs) {
    state.hold_only(stages[index].scopes);
    state.initialize(0);
    costs[index].parameter_bytes = 0;
    for (const Slot* parameter : state.trainable())
      costs[index].parameter_bytes += static_cast<double>(parameter->value.nbytes());
    const auto forward = [&](const Record& leaves) {
      const Autocast autocast(state.device().type(), precision);
      return model.run_stage(index, leaves, step_context);
    };
    return measure_passes(forward, inputs, state.device(), costs[index]);
  };
  for (int round = 0; round < kTrialRounds; ++round) {
    measure_passes([&](const Record& outputs) { return loss.sum(outputs, batch, step_context); },
                   run_stages(stages, 0, stages.size(), batch, run), state.device(), of_loss);
  }
  costs.back().seconds += of_loss.seconds;
  costs.back().passing_bytes = of_loss.kept_bytes;
  return costs;
}

/// Of the stages, with that many micro-batches' graphs alive.
std::vector<double> sizes_of(const std::vector<StageCost>& costs, int64_t graphs, int64_t copies) {
  std::vector<double> sizes;
  sizes.reserve(costs.size());
  for (const StageCost& cost : costs) {
    sizes.push_back(cost.kept_bytes * static_cast<double>(graphs) + cost.passing_bytes +
                    cost.parameter_bytes * static_cast<double>(copies));
  }
  return sizes;
}

std::vector<int64_t> plan_partitions(Model& model, Reporter& reporter, const Recipe& recipe,
                                     const PipelineOptions& options, const Trial& trial) {
  const std::vector<Batch> batches = trial.batch();
  const auto micro_batches =
      std::ranges::find(batches.begin() + 1, batches.end(), false, &Batch::continues) -
      batches.begin();
  const std::vector<StageCost> costs = measure_stages(
      model, trial.loss, to_device(batches[0].record, model.state().device()), options.precision);
  const auto partitions = recipe.get<int64_t>("parallel.pipeline");
  if (partitions == 1) {
    // With the root of n segments, of as many stages each, the least is held at once.
    const auto count = static_cast<int64_t>(std::ceil(std::sqrt(costs.size())));
    reporter.info("Recomputing the model in {} segments", count);
    return balance(sizes_of(costs, 1, 0), count);
  }

  const int64_t graphs = options.recompute != Recompute::kNever ? 1
                         : options.order == PipelineOrder::kFillDrain
                             ? micro_batches
                             : std::min(micro_batches, partitions);
  const std::vector<double> sizes = sizes_of(costs, graphs, trial.copies);
  std::vector<double> times(costs.size());
  std::ranges::transform(costs, times.begin(), &StageCost::seconds);
  auto lengths = recipe.get<std::vector<int64_t>>("parallel.partitions");
  const std::string measure = lengths.empty() ? recipe.text("parallel.balance") : "";
  if (lengths.empty()) lengths = balance(measure == "time" ? times : sizes, partitions);

  reporter.info("Pipeline of {} partitions, {}, with {} micro-batches:", partitions,
                measure.empty() ? "as given" : "balanced by " + measure, micro_batches);
  int64_t begin = 0;
  for (size_t partition = 0; partition < lengths.size(); begin += lengths[partition++]) {
    const int64_t end = begin + lengths[partition];
    const auto total = [&](const std::vector<double>& values) {
      return std::accumulate(values.begin() + begin, values.begin() + end, 0.0);
    };
    reporter.info(
        "  partition {}: {} stages, {} to {}; about {:.3f} s a micro-batch, and {:.0f} MiB",
        partition, lengths[partition], model.stages()[begin].name, model.stages()[end - 1].name,
        total(times), total(sizes) / (1 << 20));
  }
  if (micro_batches == 1) {
    reporter.warn(
        "with one micro-batch the partitions take turns, which saves memory but no time; raise "
        "--batch-size or --micro-batches");
  }
  return lengths;
}

void require_divisible(const Model& model, const Recipe& recipe) {
  const auto partitions = recipe.get<int64_t>("parallel.pipeline");
  const int64_t stages = std::ssize(model.stages());
  if (partitions > 1 && stages == 0) {
    throw InputError("--pipeline needs a model with stages, and {} has none; use --nproc",
                     model.label());
  }
  if (partitions > 1 && partitions > stages) {
    throw InputError("--pipeline {} is more than the {} stages of {}", partitions, stages,
                     model.label());
  }
  const auto given = recipe.get<std::vector<int64_t>>("parallel.partitions");
  if (!given.empty() &&
      (std::ssize(given) != partitions || std::reduce(given.begin(), given.end()) != stages)) {
    throw InputError(
        "parallel.partitions must be {} numbers, as --pipeline, that add up to the {} "
        "stages of {}",
        partitions, stages, model.label());
  }
}

}  // namespace

std::vector<int64_t> lay_out(Model& model, World& world, const Recipe& recipe,
                             const PipelineOptions& options, const Trial& trial) {
  world.together([&] { require_divisible(model, recipe); });
  const int64_t partitions = world.chain().size();
  if (partitions == 1 && options.recompute == Recompute::kNever) return {};
  if (model.stages().empty()) {
    if (recipe.at("parallel.micro_batches") <= 1) {
      world.warn("{} has no stages, so recomputing it saves memory only with --micro-batches",
                 model.label());
    }
    return {};
  }
  std::vector<int64_t> lengths;
  world.together([&] {
    if (world.leads()) lengths = plan_partitions(model, world, recipe, options, trial);
  });
  world.all().gather_all(lengths).front().get_to(lengths);

  std::optional<Strings> scopes;
  if (partitions > 1) {
    const auto own = lengths.begin() + world.chain().rank();
    scopes.emplace();
    for (const Stage& stage :
         std::span(model.stages()).subspan(std::reduce(lengths.begin(), own), *own)) {
      scopes->insert(scopes->end(), stage.scopes.begin(), stage.scopes.end());
    }
  }
  model.state().hold_only(scopes);
  return lengths;
}

}  // namespace toolkit
