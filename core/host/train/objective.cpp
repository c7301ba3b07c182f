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

void LossTotals::add_counts(const Loss& loss, const Batch& batch, const StepContext& step_context) {
  samples_ += batch.size();
  for (const Field& count : loss.count(batch.record, step_context).fields)
    term_named(counts_, count.name) += count.tensor.item<double>();
}

void LossTotals::add_sums(const Record& sums) {
  for (const Field& sum : sums.fields) term_named(sums_, sum.name) += sum.tensor.item<double>();
}

void LossTotals::add_measures(const Record& measures, int64_t samples) {
  for (const Field& measure : measures.fields)
    term_named(measures_, measure.name) +=
        measure.tensor.item<double>() * static_cast<double>(samples);
}

LossTotals LossTotals::over(const Group& group) const {
  LossTotals total;
  const auto add = [](Terms& terms, const Json& more) {
    for (const auto& [name, value] : more.get<Terms>()) term_named(terms, name) += value;
  };
  for (const Json& rank : group.gather_all(Json::array({samples_, counts_, sums_, measures_}))) {
    total.samples_ += rank[0].get<int64_t>();
    add(total.counts_, rank[1]);
    add(total.sums_, rank[2]);
    add(total.measures_, rank[3]);
  }
  return total;
}

double LossTotals::divisor(const std::string& term) const {
  const auto found = std::ranges::find(counts_, term, &Terms::value_type::first);
  const double count = found != counts_.end() ? found->second : static_cast<double>(samples_);
  return count == 0 ? 1 : count;
}

Terms LossTotals::terms() const {
  Terms terms{{"loss", 0}};
  for (const auto& [name, sum] : sums_) {
    terms.front().second += sum / divisor(name);
    if (sums_.size() > 1) terms.emplace_back(name + "_loss", sum / divisor(name));
  }
  for (const auto& [name, total] : measures_)
    terms.emplace_back(name, total / static_cast<double>(samples_));
  return terms;
}

Objective::Objective(const Loss& loss, const std::vector<Batch>& batches,
                     const StepContext& step_context, const Group& replicas, bool with_measures)
    : loss_(&loss), moment_(step_context), with_measures_(with_measures) {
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
  const Record sums = loss_->sum(widened, batch, moment_ / static_cast<int64_t>(index) / "loss");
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
          sum.name, std::isnan(value) ? "nan" : "inf", moment_.step + 1, moment_.epoch + 1,
          join(part.names));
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
