// The shape of a U-Net, as the options of the model nnunet give it.
#pragma once

#include <vector>

#include "toolkit/sdk.hpp"

namespace common {

/// One resolution of the network. Sizes are for each axis.
struct Stage {
  int64_t features;
  tk::Shape kernel;
  tk::Shape stride;
  int64_t blocks;
  int64_t decoder_blocks;  ///< 0 for the last.
};

/// From the finest, with the options' defaults settled. Throws for options that do not agree.
std::vector<Stage> stages_of(const tk::Node& options, int64_t axes);

/// What an input's size must be a multiple of, for each axis.
tk::Shape divisors_of(const std::vector<Stage>& stages);

}  // namespace common
