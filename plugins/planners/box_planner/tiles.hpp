#pragma once

#include "survey.hpp"

namespace box_planner {

struct Tiles {
  int64_t size = 0;  ///< 0 if there are none.
  double views = 1;  ///< The passes that predicting for an image takes.
};

/// Plans to predict on tiles if the user asks for those, or if the objects would be too small in an
/// input of `side` pixels. `survey` then becomes that of the tiles.
Tiles plan_tiles(const common::Situation& situation, const common::Plan& plan, Survey& survey,
                 double side);

/// After the other transforms are planned, since it goes before them.
void plan_tile_crop(const common::Situation& situation, const common::Plan& plan,
                    const Tiles& tiles);

}  // namespace box_planner
