#include "host/report/meters.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "host/base/text.hpp"

namespace toolkit {
namespace {

constexpr int64_t kWarmUpIterations = 3;

}  // namespace

double& term_named(Terms& terms, const std::string& name) {
  const auto term = std::ranges::find(terms, name, &Terms::value_type::first);
  return term != terms.end() ? term->second : terms.emplace_back(name, 0).second;
}

void Meter::update(double value, double weight) {
  if (!std::isfinite(value)) return;
  window_.push_back(static_cast<float>(value));
  if (window_.size() > capacity_) window_.pop_front();
  total_ += value * weight;
  weight_ += weight;
}

double Meter::median() const {
  if (window_.empty()) return NAN;
  std::vector<float> sorted(window_.begin(), window_.end());
  std::ranges::sort(sorted);
  return sorted[(sorted.size() - 1) / 2];
}

double Meter::mean() const {
  if (window_.empty()) return NAN;
  return std::accumulate(window_.begin(), window_.end(), 0.0F) / static_cast<float>(window_.size());
}

double Meter::global_mean() const { return weight_ > 0 ? total_ / weight_ : NAN; }

std::string Meter::text() const {
  return window_.empty() ? "-" : fmt::format("{:.4f} ({:.4f})", median(), global_mean());
}

EpochMeters::EpochMeters(std::string header, int64_t iterations, int64_t first)
    : header_(std::move(header)), iterations_(iterations), first_(first) {}

void EpochMeters::update(const StepReport& step) {
  for (const auto& [name, value] : step.terms) {
    auto meter = std::ranges::find(terms_, name, &std::pair<std::string, Meter>::first);
    if (meter == terms_.end()) meter = terms_.emplace(meter, name, Meter());
    meter->second.update(value, static_cast<double>(step.samples));
  }
  lr_ = step.lr;
  time_.update(step.seconds);
  wait_.update(step.wait_seconds);
  const auto extend = [&](Span& span) {
    span = {span.iterations + 1, span.samples + step.samples, span.seconds + step.seconds};
  };
  extend(whole_);
  if (++seen_ > kWarmUpIterations) extend(warm_);
}

std::string EpochMeters::line(
}  // namespace toolkit
