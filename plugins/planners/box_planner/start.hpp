#pragma once

#include "common/plans/plan.hpp"

namespace box_planner {

/// The network that a run starts from, as far as the rest of the plan depends on it.
struct Start {
  double cost;  ///< The GFLOP of training on a million pixels.
  common::Rates rates;
  /// How many samples it must see before larger inputs are worth more than further samples.
  double samples_needed;
  int64_t multiple = 32;    ///< Of the input's sides.
  int64_t least_batch = 4;  ///< Which batch norm needs.
  /// How many samples it must see, at the end, just as prediction will.
  double plain_samples = 0;
  bool takes_queries = false;  ///< Whether their number is free.
  bool denoises = false;
};

/// Plans the plugin, its size and its weights, as far as the user has left those open.
Start plan_start(const common::Situation& situation, const common::Plan& plan, bool has_outlines);

}  // namespace box_planner
