// What gives weights their meaning, as recipe keys: for fine-tuning them, and for predicting.
#pragma once

#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit {

/// For a new run: `user`, which names a "plugin", laid over the model, codec, input size, crop and
/// preprocessing of its "weights". No path and no address is taken from that file.
Json with_pretrained_keys(Session& session, const Json& user);

/// What a new run's dataset is to know from the description of the recipe's weights: the
/// statistics by which their samples were prepared.
Json pretrained_description(Session& session, const Recipe& recipe);

/// For predicting: `user` laid over `tree`, which is the checkpoint's recipe or for bare weights
/// their plugin's, with what the weights need under those changes.
Recipe recipe_as_trained(Json tree, const Checkpoint& checkpoint, const Json& user,
                         const Registry& registry);

}  // namespace toolkit
