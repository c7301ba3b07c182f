#include "common/volumes/unet_stages.hpp"

namespace common {
namespace {

constexpr int64_t kMostStages = 10;

/// The option's value for a stage, or `usual` if it has none.
int64_t for_stage(const tk::Node& options, const char* name, int64_t stage, int64_t count,
                  int64_t usual) {
  const auto given = options[name].list<int64_t>();
  if (given.empty()) return usual;
  if (std::ssize(given) != count)
    throw tk::BadInput(name, " has ", given.size(), " values, but needs ", count);
  return given[stage];
}

tk::Shape for_axes(const tk::Node& options, const char* name, int64_t stage, int64_t axes,
                   int64_t usual) {
  const auto given = options[name].list<int64_t>();
  const auto stages = static_cast<int64_t>(options["features"].size());
  if (std::ssize(given) == stages * axes)
    return {given.begin() + stage * axes, given.begin() + (stage + 1) * axes};
  if (!given.empty() && std::ssize(given) != stages) {
    throw tk::BadInput(name, " has ", given.size(), " values, but needs one for each stage (",
                       stages, "), or for each axis of each (", stages * axes, ")");
  }
  tk::Shape sizes(axes, given.empty() ? usual : given[stage]);
  return sizes;
}

}  // namespace

std::vector<Stage> stages_of(const tk::Node& options, int64_t axes) {
  const auto features = options["features"].list<int64_t>();
  const int64_t count = std::ssize(features);
  if (count < 2 || count > kMostStages)
    throw tk::BadInput("features must have from 2 to ", kMostStages, " values, and has ", count);
  const bool residual = options["encoder"].as<std::string>() == "residual";
  constexpr std::array<int64_t, 4> kResidualBlocks{1, 3, 4, 6};
  std::vector<Stage> stages;
  for (int64_t s = 0; s < count; ++s) {
    const Stage& stage = stages.emplace_back(
        Stage{.features = features[s],
              .kernel = for_axes(options, "kernels", s, axes, 3),
              .stride = for_axes(options, "strides", s, axes, s == 0 ? 1 : 2),
              .blocks = for_stage(options, "blocks", s, count,
                                  residual ? kResidualBlocks[std::min<int64_t>(s, 3)] : 2),
              .decoder_blocks = s + 1 == count ? 0
                                               : for_stage(options, "decoder_blocks", count - 2 - s,
                                                           count - 1, residual ? 1 : 2)});
    if (std::ranges::any_of(stage.kernel, [](int64_t size) { return size % 2 == 0; }))
      throw tk::BadInput("kernels must be odd");
  }
  if (std::ranges::max(stages.front().stride) > 1)
    throw tk::BadInput("strides must be 1 in the first stage, whose size is the prediction's");
  return stages;
}

tk::Shape divisors_of(const std::vector<Stage>& stages) {
  tk::Shape divisors(stages.front().stride.size(), 1);
  for (const Stage& stage : stages) {
    for (size_t axis = 0; axis < divisors.size(); ++axis) divisors[axis] *= stage.stride[axis];
  }
  return divisors;
}

}  // namespace common
