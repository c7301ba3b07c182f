#include <cmath>

#include "common/synthetic/generated.hpp"
#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Point;

struct Organ {
  Point center{};
  Point radii{};

  Organ(tk::Random& random, double size) {
    for (size_t i = 0; i < 3; ++i) {
      radii[i] = size * random.uniform(0.14, 0.26);
      center[i] = random.uniform(radii[i], size - radii[i]);
    }
  }

  /// From the centre, in radii.
  Point offset(const Point& point) const {
    Point distances{};
    for (size_t i = 0; i < 3; ++i) distances[i] = std::abs(point[i] - center[i]) / radii[i];
    return distances;
  }
};

class SyntheticVolumes : public common::GeneratedDataset {
 public:
  explicit SyntheticVolumes(const tk::Setup& setup) : GeneratedDataset(setup, {"ball", "box"}, 1) {
    setup.describe.set("axes", 3);
  }

  void get(const std::string& /*split*/, int64_t /*index*/, tk::Record& sample) const {
    constexpr std::array kLevels{0.0, 100.0, -100.0};
    const int64_t side = size();
    const auto image = tk::Tensor::create<float>({1, side, side, side});
    const auto mask = tk::Tensor::create<uint8_t>({1, side, side, side});
    tk::Random random;
    const Organ ball(random, size());
    const Organ box(random, size());
    for (int64_t i = 0; i < std::ssize(mask); ++i) {
      const Point point = common::to_point({i % side, i / side % side, i / side / side});
      const auto [x, y, z] = ball.offset(point);
      if (std::ranges::max(box.offset(point)) < 0.8) mask[i] = 2;
      if (std::hypot(x, y, z) < 1) mask[i] = 1;
      image[i] = static_cast<float>(kLevels[mask[i]] + random.uniform(-120, 120));
    }
    sample.set("image", image.tensor(), TK_ROLE_IMAGE, TK_BATCH_STACK);
    sample.set("mask", mask.tensor(), TK_ROLE_MASK, TK_BATCH_STACK);
    sample.set("to_world", common::Matrix().tensor());
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<SyntheticVolumes>("synthetic_volumes"))
