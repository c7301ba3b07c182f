#pragma once

#include "host/train/training_loop.hpp"

namespace toolkit {

/// If a batch is too large for the GPU, changes the loop's `recipe` to cut each into micro-batches
/// whose gradients are added up, and sets the loop up again. The steps keep their samples. Every
/// rank calls it, before the model has its weights.
void fit_batches(const Session& session, World& world, Recipe& recipe, TrainingLoop& loop,
                 bool is_resumed);

}  // namespace toolkit
