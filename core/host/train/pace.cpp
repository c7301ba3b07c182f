#include "host/train/pace.hpp"

#include <cmath>

#include "host/recipe/schema.hpp"

namespace toolkit {

double Pace::seconds_for(const WorkLeft& work) const {
  return sample * static_cast<double>(work.samples) +
         validation * static_cast<double>(work.validations) +
         checkpoint * static_cast<double>(work.epochs);
}

int64_t Pace::epoch_samples_for(const WorkLeft& work, double seconds) const {
  WorkLeft besides = work;
  besides.samples = 0;
  const auto per_step = static_cast<double>(work.samples_per_step);
  const double steps =
      (seconds - seconds_for(besides)) / (sample * per_step * static_cast<double>(work.epochs));
  const double most =
      find_option(host_options(), "train.epoch_samples")->max.value_or(0) / per_step;
  return std::llround(std::clamp(steps, 1.0, std::max(most - 1, 1.0))) * work.samples_per_step;
}

Json with_epoch_samples(Json tree, int64_t after, int64_t samples) {
  Json* place = after == 0 ? &tree : nullptr;
  for (Json& phase : tree["phases"]) {
    const std::optional<int64_t> begins = parse_int(to_display(member(phase, "after")));
    if (begins == after) place = &phase;
    if (begins > after && member(phase, "train").contains("epoch_samples"))
      phase["train"]["epoch_samples"] = samples;
  }
  if (place == nullptr) {
    place = &tree["phases"]["budget_" + std::to_string(after)];
    (*place)["after"] = after;
  }
  (*place)["train"]["epoch_samples"] = samples;
  return tree;
}

}  // namespace toolkit
