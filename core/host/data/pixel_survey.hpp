#pragma once

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// What a 2D dataset's description is to say of its images: "channels", "pixel_type" and, unless
/// they are of 8 bits, "pixel_range". A `trained` network's description settles these. Otherwise
/// the training images do, which the dataset must still give as they are stored.
Json describe_pixels(Session& session, const Recipe& recipe, const Dataset& dataset,
                     const Json& trained);

}  // namespace toolkit
