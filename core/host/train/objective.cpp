#include "host/train/objective.hpp"

#include <cmath>

#include <ATen/record_function.h>

namespace toolkit {
namespace {

Record without_history(Record record) {
  for (Field& field : record.fields) field.tensor = field.tensor.detach();
  return record;
}

}  // namespace

Objective::Objective(const Loss& loss, const std::vector<Batch>& batches,
                     const StepContext& step_context, const Group& replicas, bool with_measures)
    : loss_(&loss), step_context_(step_context), with_measures_(with_measures) {
  for (const Batch& batch : batches) {
    own_counts_.add_counts(loss, batch, step_context);
    parts_.push_back({batch.names});
  }
  all_counts_ = own_counts_.over(replicas);
}

at::Tensor Objective::share_of(size_t index, const Record& outputs, const Record& batch) {
  RECORD_USER_SCOPE("loss");
  Record widened = outputs;
  for (Field& field : widened.fields) {
    if (at::isReducedFloatingType(field.tensor.scalar_type()))
      field.tensor = field.tensor.to(at::kFloat);
  }
  const Record sums =
      loss_->sum(widened, batch, step_context_ / static_cast<int64_t>(index) / "loss");
  at::Tensor total;
  for (const Field& sum : sums.fields) {
    const at::Tensor term = sum.tensor.div(all_counts_.divisor(sum.name));
    total = total.defined() ? total.add(term) : term;
  }
  if (!total.requires_grad())
    throw Failure("{} does not depend on any trainable parameter of the model", loss_->label());
  Part& part = parts_.at(index);
  part.sums = without_history(sums);
  if (with_measures_) part.measures = loss_->measure(without_history(widened), batch);
  return total;
}

std::string Objective::fault() const {
  for (const Part& part : parts_) {
    for (const Field& sum : part.sums.fields) {
      const auto value = sum.tensor.item<double>();
      if (std::isfinite(value)) continue;
      return fmt::format(
          "the loss term '{}' is {} at step {} (epoch {}), on the samples {}; look at them, or "
          "try a lower --lr or --set train.clip_norm=10",
          sum.name, std::isnan(value) ? "nan" : "inf", step_context_.step + 1,
          step_context_.epoch + 1, join(part.names));
    }
  }
  return "";
}

LossTotals Objective::reduce(const Group& all) const {
  LossTotals totals = own_counts_;
  for (const Part& part : parts_) {
    totals.add_sums(part.sums);
    totals.add_measures(part.measures, std::ssize(part.names));
  }
  return totals.over(all);
}

}  // namespace toolkit
