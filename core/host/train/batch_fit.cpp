#include "host/train/batch_fit.hpp"

#include "host/base/rounding.hpp"

namespace toolkit {
namespace {

/// Later batches may have more objects than the first, and memory comes to be fragmented.
constexpr double kShareOfNewRun = 0.85;

}  // namespace

void fit_batches(const Session& session, World& world, Recipe& recipe, TrainingLoop& loop,
                 bool is_resumed) {
  // These runs have been laid out by hand, or by an earlier call.
  if (loop.training_step().pipeline() != nullptr || recipe.at("parallel.micro_batches") > 1) return;
  // A resumed run stays exact unless it cannot go on at all, and cuDNN's autotuning takes whatever
  // memory there is.
  const double share = is_resumed || !recipe.get<bool>("deterministic") ? 1 : kShareOfNewRun;
  const auto fits = [&] {
    bool own = false;
    world.together([&] { own = loop.fits(share); });
    return !world.all().any(!own);
  };
  const int64_t largest = std::ranges::max(loop.batch_sizes());
  int64_t pieces = 1;
  while (pieces < largest && !fits()) {
    pieces = std::min(2 * pieces, largest);
    recipe = {
        overlay(recipe.tree(), {{"parallel", {{"micro_batches", pieces}, {"order", "1f1b"}}}}),
        session.registry()};
    loop.reschedule();
  }
  if (pieces == 1) return;
  const int64_t size = divide_up(largest, pieces);
  if (recipe.at("eval.batch_size") == 0)
    recipe = {overlay(recipe.tree(), {{"eval", {{"batch_size", size}}}}), session.registry()};
  world.info(
      "A batch of {} does not fit the GPU's memory, so it is cut into micro-batches of {}, whose "
      "gradients are added up",
      largest, size);
  if (is_resumed) world.warn("with micro-batches, the result will differ from an unbroken run's");
  loop.set_up();
}

}  // namespace toolkit
