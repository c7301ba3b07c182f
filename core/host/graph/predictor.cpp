#include "host/graph/predictor.hpp"

#include <ATen/core/grad_mode.h>

#include "host/graph/cpu_kernels.hpp"
#include "host/graph/gpu_plans.hpp"
#include "host/graph/plan.hpp"
#include "host/kernels/layout.hpp"
#include "host/ops/device.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {
namespace {

constexpr size_t kKeptPlans = 16;

at::ScalarType type_on_gpu(ComputePrecision precision) {
  if (precision == ComputePrecision::kFloat32) return at::kFloat;
  return precision == ComputePrecision::kBFloat16 ? at::kBFloat16 : at::kHalf;
}

CpuKernels::Options on_cpu(const PredictorOptions& options) {
  CpuKernels::Options chosen{.calibrating = options.calibrating};
  if (options.calibrating != nullptr) return chosen;
  if (options.precision == ComputePrecision::kBFloat16)
    chosen.precision = {kernels::Arithmetic::kBFloat16};
  if (options.precision == ComputePrecision::kInt8) {
    if (!options.calibration) throw InputError("int8 needs a calibration, and this model has none");
    chosen.precision = {kernels::Arithmetic::kInt8, options.calibration};
  }
  return chosen;
}

WeightsAside::Storages movable_weights(const Model& model, const PredictorOptions& options) {
  WeightsAside::Storages storages;
  for (const Slot& slot : model.state().slots()) {
    if (options.sets_weights_aside && slot.value.defined())
      storages.insert(slot.value.storage().unsafeGetStorageImpl());
  }
  return storages;
}

}  // namespace

PredictorOptions PredictorOptions::from(const Recipe& recipe) {
  using enum ComputePrecision;
  static const std::map<std::string, ComputePrecision> kNamed{{"auto", kAuto},
                                                              {"fp32", kFloat32},
                                                              {"bf16", kBFloat16},
                                                              {"fp16", kFloat16},
                                                              {"int8", kInt8}};
  return {.replays = recipe.text("kernels") == "fast",
          .precision = kNamed.at(recipe.text("eval.precision"))};
}

Predictor::Predictor(const Model& model, const PredictorOptions& options)
    : model_(model),
      replays_(options.replays && kernels::own_kernels_in_use()),
      cpu_kernels_(std::make_unique<CpuKernels>(on_cpu(options), movable_weights(model, options))),
      gpu_plans_(options.replays ? std::make_unique<GpuPlans>(model, type_on_gpu(options.precision))
                                 : nullptr) {}

Predictor::~Predictor() = default;

Record Predictor::forward(const Record& batch) const {
  const at::NoGradGuard no_grad;
  const at::Device device = model_.state().device();
  const Record inputs = to_device(batch, device);
  if (device.is_cpu()) {
    if (const auto plan = plan_for(inputs)) return plan->run(inputs);
  } else if (gpu_plans_) {
    if (std::optional<Record> outputs = gpu_plans_->forward(inputs)) return std::move(*outputs);
  }
  return model_.forward(inputs, {});
}

std::shared_ptr<const Plan> Predictor::plan_for(const Record& batch) const {
  const at::NoGradGuard no_grad;
  const std::lock_guard lock(mutex_);
  if (!replays_) return nullptr;
  const auto found =
      std::ranges::find_if(plans_, [&](const auto& plan) { return plan->fits(batch); });
  if (found != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, found);
    return plans_.front();
  }
  try {
    plans_.push_front(std::make_shared<Plan>(record(model_, batch), *cpu_kernels_));
  } catch (const Unrecordable&) {
    replays_ = false;
    return nullptr;
  }
  if (plans_.size() > kKeptPlans) plans_.pop_back();
  return plans_.front();
}

}  // namespace toolkit
