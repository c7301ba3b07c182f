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

std::string EpochMeters::line(int64_t peak_mebibytes) const {
  if (seen_ == 0) return header_ + "\tno iterations";
  const auto left = static_cast<double>(iterations_ - iteration() - 1);
  Strings fields{
      header_,
      fmt::format("[{:{}}/{}]", iteration(), std::to_string(iterations_).size(), iterations_),
      "eta: " + format_duration(mean_seconds() * left)};
  for (const auto& [name, meter] : terms_) fields.push_back(name + ": " + meter.text());
  fields.push_back(fmt::format("lr: {:.3g}\ttime: {:.4f}\tdata: {:.4f}\tmax mem: {}", lr_,
                               time_.mean(), wait_.mean(), peak_mebibytes));
  return join(fields, "\t");
}

std::vector<std::string> EpochMeters::closing_lines(int64_t batch_size, int64_t replicas) const {
  if (seen_ == 0) return {};
  const bool warmed = warm_.iterations > 0;
  const Span& timed = warmed ? warm_ : whole_;
  return {fmt::format("{} Total time: {} ({:.4f} s / it)", header_, format_duration(whole_.seconds),
                      mean_seconds()),
          fmt::format("iters num: {}, batch_size: {}, world_size: {}", seen_, batch_size, replicas),
          fmt::format("{} FPS: {:.2f} ({:.4f} s / it){}", header_,
                      static_cast<double>(timed.samples) / timed.seconds,
                      timed.seconds / static_cast<double>(timed.iterations),
                      warmed ? "" : ", too few iterations to leave out the warm-up")};
}

}  // namespace toolkit
