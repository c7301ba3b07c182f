#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace toolkit {

class Recipe;

/// The learning rate as a pure function of the step.
struct Schedule {
  std::string name = "constant";
  double peak = 0;
  int64_t steps_per_epoch = 1;
  int64_t epochs = 1;
  double warmup_epochs = 0;
  double warmup_lr = 0;
  double hold_epochs = 0;
  double final_fraction = 0;
  std::vector<int64_t> milestones{};
  int64_t every = 0;
  int64_t first_epoch = 0;
  double factor = 1;

  static Schedule from(const Recipe& recipe, int64_t steps_per_epoch);

  /// `step` counts from 0.
  double rate(int64_t step) const;
};

}  // namespace toolkit
