#pragma once

#include "start.hpp"

namespace box_planner {

/// Plans RF-DETR's network, its weights and its loss, with masks if the objects have outlines.
Start plan_rfdetr(const common::Situation& situation, const common::Plan& plan, bool has_outlines);

}  // namespace box_planner
