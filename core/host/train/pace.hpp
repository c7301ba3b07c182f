// How long the rest of a run will take, and how long its epochs must be for it to end in time.
#pragma once

#include "host/base/json.hpp"

namespace toolkit {

/// The work that a run has before it.
struct WorkLeft {
  int64_t epochs;
  int64_t samples;
  int64_t validations;
  int64_t samples_per_step;
};

/// The seconds that each piece of work takes.
struct Pace {
  double sample = 0;
  double validation = 0;
  double checkpoint = 0;

  double seconds_for(const WorkLeft& work) const;
  /// The samples in each epoch with which the work takes that long: whole steps, and at least one.
  int64_t epoch_samples_for(const WorkLeft& work, double seconds) const;
};

/// The recipe whose epochs have that many samples, once `after` of them are done.
Json with_epoch_samples(Json tree, int64_t after, int64_t samples);

}  // namespace toolkit
