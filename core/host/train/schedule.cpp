#include "host/train/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "host/recipe/recipe.hpp"

namespace toolkit {

Schedule Schedule::from(const Recipe& recipe, int64_t steps_per_epoch) {
  return {.name = recipe.text("schedule.name"),
          .peak = recipe.get<double>("optimizer.lr"),
          .steps_per_epoch = steps_per_epoch,
          .epochs = recipe.get<int64_t>("train.epochs"),
          .warmup_epochs = recipe.get<double>("schedule.warmup_epochs"),
          .warmup_lr = recipe.get<double>("schedule.warmup_lr"),
          .hold_epochs = recipe.get<double>("schedule.hold_epochs"),
          .final_fraction = recipe.get<double>("schedule.final_fraction"),
          .milestones = recipe.get<std::vector<int64_t>>("schedule.milestones"),
          .every = recipe.get<int64_t>("schedule.every"),
          .first_epoch = recipe.get<int64_t>("schedule.first_epoch"),
          .factor = recipe.get<double>("schedule.factor")};
}

double Schedule::rate(int64_t step) const {
  const double epoch = static_cast<double>(step) / static_cast<double>(steps_per_epoch);
  if (epoch < warmup_epochs)
    return std::lerp(std::min(warmup_lr, peak), peak, epoch / warmup_epochs);
  if (const double start = warmup_epochs + hold_epochs; name == "cosine" && epoch >= start) {
    const double progress = (epoch - start) / (static_cast<double>(epochs) - start);
    return std::lerp(final_fraction * peak, peak, (1 + std::cos(std::numbers::pi * progress)) / 2);
  }
  if (name == "poly") {
    constexpr double kExponent = 0.9;
    const double left =
        (static_cast<double>(epochs) - epoch) / (static_cast<double>(epochs) - warmup_epochs);
    return peak * std::pow(std::max(left, 0.0), kExponent);
  }
  if (name == "step") {
    const int64_t number = step / steps_per_epoch + first_epoch;
    const int64_t drops =
        std::ranges::count_if(milestones, [&](int64_t milestone) { return milestone <= number; }) +
        (every > 0 ? number / every : 0);
    return peak * std::pow(factor, drops);
  }
  return peak;
}

}  // namespace toolkit
