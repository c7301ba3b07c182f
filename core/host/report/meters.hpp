#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace toolkit {

/// A value's recent window and its weighted mean since the start. Empty, it reads as NaN.
class Meter {
 public:
  explicit Meter(size_t window = 20) : capacity_(window) {}

  /// The window takes the value once, whatever its weight. One that is not finite is left out.
  void update(double value, double weight = 1);

  /// Of the window; the lower of two middle values.
  double median() const;
  double mean() const;
  double global_mean() const;

  /// "<median> (<global mean>)", or "-" while empty.
  std::string text() const;

 private:
  size_t capacity_;
  std::deque<float> window_;
  double total_ = 0;
  double weight_ = 0;
};

using Terms = std::vector<std::pair<std::string, double>>;

/// The value of that name, which is added as 0 if there is none.
double& term_named(Terms& terms, const std::string& name);

struct StepReport {
  Terms terms;  ///< "loss", then its parts if it has several.
  double lr = 0;
  int64_t samples = 0;
  double seconds = 0;  ///< The whole step, with the wait.
  double wait_seconds = 0;
  std::optional<double> loss_scale{};
  int64_t skipped = 0;  ///< Updates whose gradients were not finite.
};

/// The meters and the lines of one epoch.
class EpochMeters {
 public:
  /// `first` is the iteration, from 0, at which a resumed epoch begins.
  EpochMeters(std::string header, int64_t iterations, int64_t first = 0);

  void update(const StepReport& step);

  const std::string& header() const { return header_; }
  /// Of the latest iteration, from 0.
  int64_t iteration() const { return first_ + seen_ - 1; }
  double mean_seconds() const { return time_.global_mean(); }
  const Meter& loss() const { return terms_.at(0).second; }

  /// The latest iteration's line.
  std::string line(int64_t peak_mebibytes) const;
  /// The time taken and the samples per second.
  std::vector<std::string> closing_lines(int64_t batch_size, int64_t replicas = 1) const;

 private:
  struct Span {
    int64_t iterations = 0;
    int64_t samples = 0;
    double seconds = 0;
  };

  std::string header_;
  int64_t iterations_;
  int64_t first_;
  int64_t seen_ = 0;
  std::vector<std::pair<std::string, Meter>> terms_;
  double lr_ = 0;
  Meter time_;
  Meter wait_;
  Span whole_;
  Span warm_;  ///< Without the first iterations, which pay for set-up.
};

}  // namespace toolkit
