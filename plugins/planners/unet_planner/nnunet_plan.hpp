#pragma once

#include "topology.hpp"

namespace unet_planner {

/// The configuration 3d_fullres, or for pictures 2d, of the preset that the key "like" names. The
/// fingerprint is along the files' axes.
void plan_like_nnunet(const common::Situation& situation, const common::Plan& plan,
                      Fingerprint fingerprint);

}  // namespace unet_planner
