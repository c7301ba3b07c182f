// Fits the spacing, the patch, the network and the batch to the machine and the time.
#pragma once

#include "topology.hpp"

namespace unet_planner {

struct Sizes {
  Lengths spacing;
  Lengths shape;  ///< The median case's, at that spacing.
  Topology topology;
  int64_t batch = 2;
  bool is_coarsened = false;
  std::string limit{};  ///< Why the patch is no larger.
};

/// What the user or their weights have settled is kept.
Sizes choose_sizes(const common::Situation& situation, const Fingerprint& fingerprint);

/// Whether the user, or their weights, have settled the stages of the model nnunet.
bool has_given_stages(const common::Situation& situation);

}  // namespace unet_planner
