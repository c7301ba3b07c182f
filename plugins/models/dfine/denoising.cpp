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

Queries Denoising::prepend(const std::vector<std::vector<common::Target>>& images,
                           const Queries& ordinary) const {
  const int64_t most = common::most_targets(images);
  if (most == 0 || pairs_ == 0) return ordinary;
  const int64_t count = 2 * most * std::max<int64_t>(pairs_ / most, 1);
  const auto labels = tk::Tensor::create<int64_t>({std::ssize(images), count});
  const auto boxes = tk::Tensor::create<float>({std::ssize(images), count, 4});
  tk::Random random;
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    const std::vector<common::Target>& targets = images[row / count];
    common::CenterBox box{};
    labels[row] = classes_;  // Padding, in an image with fewer objects.
    if (row % most < std::ssize(targets)) {
      const common::Target& target = targets[row % most];
      labels[row] = random.chance(kRedrawnLabels) ? random.below(classes_) : target.label;
      box = disturbed(target.box, /*far=*/row / most % 2 == 1, random);
    }
    for (size_t i = 0; i < box.size(); ++i)
      boxes[4 * row + i] = static_cast<float>(std::clamp(box[i], 1e-5, 1 - 1e-5));
  }

  const int64_t total = count + ordinary.content.size(1);
  const auto mask = tk::Tensor::create<bool>({total, total});
  for (int64_t row = 0; row < total; ++row) {
    std::fill_n(&mask[row * total + count], total - count, true);
    if (row < count) std::fill_n(&mask[row * total + row - row % (2 * most)], 2 * most, true);
  }
  return {tk::cat({embed_(labels.tensor(), classes_), ordinary.content}, 1),
          tk::cat({boxes.tensor(), ordinary.boxes}, 1), mask.tensor()};
}

}  // namespace dfine
