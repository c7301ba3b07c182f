#include "denoising.hpp"

namespace dfine {
namespace {

constexpr double kRedrawnLabels = 0.25;

/// Each edge moves either way by up to half a side, or if `far` by a half to a whole one.
common::CenterBox disturbed(const common::CenterBox& box, bool far, tk::Random& random) {
  std::array<double, 4> edges{};
  for (size_t i = 0; i < edges.size(); ++i) {
    const double half = box[2 + i % 2] / 2;
    const double way = random.chance(0.5) ? 1 : -1;
    const double edge = box[i % 2] + (i < 2 ? -half : half);
    edges[i] = std::clamp(edge + way * half * (random.uniform() + (far ? 1 : 0)), 0.0, 1.0);
  }
  return {(edges[0] + edges[2]) / 2, (edges[1] + edges[3]) / 2, std::abs(edges[2] - edges[0]),
          std::abs(edges[3] - edges[1])};
}

}  // namespace

Denoising::Denoising(const tk::Scope& s, int64_t classes, int64_t width, int64_t pairs)
    : classes_(classes), pairs_(pairs), embed_(s, classes + 1, width) {}

void Denoising::draw(const std::vector<std::vector<common::Target>>& images, bool padded,
                     tk::Record& fields) const {
  const int64_t most = common::most_targets(images);
  if (pairs_ == 0 || (most == 0 && !padded)) return;
  const int64_t used = most == 0 ? 0 : 2 * most * std::max<int64_t>(pairs_ / most, 1);
  const int64_t count = padded ? 2 * pairs_ * (std::max<int64_t>(most - 1, 0) / pairs_ + 1) : used;
  const auto labels = tk::Tensor::create<int64_t>({std::ssize(images), count});
  const auto boxes = tk::Tensor::create<float>({std::ssize(images), count, 4});
  tk::Random random;
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    const std::vector<common::Target>& targets = images[row / count];
    const int64_t place = row % count;
    common::CenterBox box{};
    labels[row] = classes_;  // Padding, as in an image with fewer objects.
    if (place < used && place % most < std::ssize(targets)) {
      const common::Target& target = targets[place % most];
      labels[row] = random.chance(kRedrawnLabels) ? random.below(classes_) : target.label;
      box = disturbed(target.box, /*far=*/place / most % 2 == 1, random);
    }
    for (size_t i = 0; i < box.size(); ++i)
      boxes[4 * row + i] = static_cast<float>(std::clamp(box[i], 1e-5, 1 - 1e-5));
  }

  const int64_t group = most == 0 ? count : 2 * most;
  const auto mask = tk::Tensor::create<bool>({count, count});
  for (int64_t row = 0; row < count; ++row) {
    const int64_t first = row - row % group;
    std::fill_n(&mask[row * count + first], std::min(group, count - first), true);
  }
  fields.set("denoising_labels", labels.tensor());
  fields.set("denoising_boxes", boxes.tensor());
  fields.set("denoising_mask", mask.tensor());
}

Queries Denoising::prepend(const tk::Record& batch, const Queries& ordinary) const {
  if (!batch.has("denoising_labels")) return ordinary;
  const tk::Tensor among_groups = batch["denoising_mask"];  // [D, D]
  const int64_t count = among_groups.size(0);
  const int64_t others = ordinary.content.size(1);
  const tk::Tensor to_groups =
      tk::cat({among_groups, tk::Tensor::create<bool>({others, count}).tensor()}, 0);
  const auto to_ordinary = tk::Tensor::create<bool>({count + others, others});
  std::ranges::fill(to_ordinary, true);
  return {tk::cat({embed_(batch["denoising_labels"], classes_), ordinary.content}, 1),
          tk::cat({batch["denoising_boxes"], ordinary.boxes}, 1),
          tk::cat({to_groups, to_ordinary.tensor()}, 1)};
}

}  // namespace dfine
