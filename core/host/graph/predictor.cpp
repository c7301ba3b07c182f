#include "host/graph/predictor.hpp"

#include <ATen/core/grad_mode.h>

#include "host/graph/plan.hpp"
#include "host/kernels/layout.hpp"
#include "host/ops/device.hpp"
#include "host/plugin/kinds.hpp"

namespace toolkit {
namespace {

constexpr size_t kKeptPlans = 16;

}  // namespace

Predictor::Predictor(const Model& model, bool replays)
    : model_(model),
      replays_(replays && kernels::own_kernels_in_use() && model.state().device().is_cpu()),
      convolutions_(std::make_unique<FoldedConvolutions>()) {}

Predictor::~Predictor() = default;

Record Predictor::forward(const Record& batch) const {
  const at::NoGradGuard no_grad;
  const auto plan = plan_for(batch);
  if (plan) return plan->run(batch);
  return to_device(model_.forward(to_device(batch, model_.state().device()), {}), at::kCPU);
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
    plans_.push_front(std::make_shared<Plan>(record(model_, batch), *convolutions_));
  } catch (const Unrecordable&) {
    replays_ = false;
    return nullptr;
  }
  if (plans_.size() > kKeptPlans) plans_.pop_back();
  return plans_.front();
}

}  // namespace toolkit
