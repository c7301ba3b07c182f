#include "host/infer/loss_totals.hpp"

namespace toolkit {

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

}  // namespace toolkit
