#include "host/train/objective.hpp"

#include <cmath>

#include <ATen/record_function.h>

namespace toolkit {
namespace {

/// Calls `work`, under that name in a trace.
template <class Work>
auto in_span(const char* name, const Work& work) {
  RECORD_USER_SCOPE(name);
  return work();
}

}  // namespace

void LossTotals::add_counts(const Loss& loss, const Batch& batch, const Moment& moment) {
  samples_ += batch.size();
  for (const Field& count : loss.count(batch.record, moment).fields) {
    counts_[count.name] += count.tensor.item<double>();
  }
}

void LossTotals::add_sums(const Record& sums) {
  for (const Field& sum : sums.fields) {
    auto term = std::ranges::find(sums_, sum.name, &Terms::value_type::first);
    if (term == sums_.end()) term = sums_.emplace(term, sum.name, 0);
    term->second += sum.tensor.item<double>();
  }
}

void LossTotals::add_measures(const Loss& loss, const Record& outputs, const Batch& batch) {
  for (const Field& measure : loss.measure(outputs, batch.record).fields)
    measures_[measure.name] += measure.tensor.item<double>() * static_cast<double>(batch.size());
}

double LossTotals::divisor(const std::string& term) const {
  const auto found = counts_.find(term);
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

Terms accumulate_gradients(const Model& model, const Loss& loss, const std::vector<Batch>& batches,
                           const Moment& moment) {
  LossTotals totals;
  for (const Batch& batch : batches) totals.add_counts(loss, batch, moment);

  for (int64_t index = 0; index < std::ssize(batches); ++index) {
    const Batch& batch = batches[index];
    const Record outputs =
        in_span("forward", [&] { return model.forward(batch.record, moment / index / "model"); });
    const Record sums =
        in_span("loss", [&] { return loss.sum(outputs, batch.record, moment / index / "loss"); });
    at::Tensor total;
    for (const Field& sum : sums.fields) {
      const at::Tensor term = sum.tensor.div(totals.divisor(sum.name));
      if (const auto value = term.item<double>(); !std::isfinite(value)) {
        throw Failure(
            "the loss term '{}' is {} at step {} (epoch {}), on the samples {}; look at them, or "
            "try a lower --lr or --set train.clip_norm=10",
            sum.name, std::isnan(value) ? "nan" : "inf", moment.step + 1, moment.epoch + 1,
            join(batch.names));
      }
      total = total.defined() ? total.add(term) : term;
    }
    if (!total.requires_grad()) {
      throw Failure("{} does not depend on any trainable parameter of {}", loss.label(),
                    model.label());
    }
    in_span("backward", [&] { total.backward(); });
    totals.add_sums(sums);
    totals.add_measures(loss, outputs, batch);
  }
  return totals.terms();
}

}  // namespace toolkit
