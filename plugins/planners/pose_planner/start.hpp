#pragma once

#include "common/plans/plan.hpp"

namespace pose_planner {

/// The network that a run starts from, as far as the rest of the plan depends on it.
struct Start {
  double cost;  ///< The GFLOP of training on a million pixels.
  common::Rates rates;
};

/// Plans the plugin, its size and its weights, as far as the user has left those open.
Start plan_start(const common::Situation& situation, const common::Plan& plan);

}  // namespace pose_planner
