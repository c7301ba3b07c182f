#include <cmath>

#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Point;

constexpr double kMostVoxels = 0x1p31;

class Resample {
 public:
  explicit Resample(const tk::Setup& setup) {
    auto spacing = setup.options["spacing"].list<double>();
    const bool given = !spacing.empty();
    if (!given) spacing = setup.description["statistics"]["spacing"].list<double>();
    setup.describe.set("identity", spacing.empty());
    if (spacing.empty()) return;
    if (spacing.size() == 1) spacing.resize(3, spacing[0]);
    if (spacing.size() != 3) throw tk::BadInput("spacing must be one number, or z, y and x");
    target_ = {spacing[2], spacing[1], spacing[0]};
    tk::log(TK_INFO, tk::concat("Spacing: ", common::describe(*target_), " mm (z, y, x)",
                                given ? "" : ", the median of the training data"));
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const std::optional<common::Matrix> world = common::world_of(sample);
    if (target_ && world) to_spacing(sample, *world, *target_);
    if (target_ && !world)
      tk::log(TK_WARNING, "samples without a spacing of their own are not resampled");
    emit(sample);
  }

 private:
  /// The volume keeps its bounds, so the spacing is the nearest that fits them a whole number of
  /// times.
  static void to_spacing(tk::Record& sample, const common::Matrix& world, const Point& target) {
    const common::Extent former = common::extent_of(common::image_of(sample));
    const common::AxisOrder order = common::AxisOrder::nearest(world);
    Point sizes = common::to_point(former);
    for (size_t i = 0; i < 3; ++i) {
      const size_t axis = order.from[i];
      sizes[axis] = std::max(1.0, std::round(sizes[axis] * world.spacing()[axis] / target[i]));
    }
    if (sizes[0] * sizes[1] * sizes[2] > kMostVoxels) {
      throw tk::BadInput("from its spacing of ", common::describe(world.spacing()),
                         " mm it would grow to ", common::describe(sizes),
                         " voxels; check its header, and transforms.resample.spacing");
    }
    common::Extent extent{};
    Point factors{};
    for (size_t i = 0; i < 3; ++i) {
      extent[i] = static_cast<int64_t>(sizes[i]);
      factors[i] = static_cast<double>(former[i]) / sizes[i];
    }
    if (extent != former) resample(sample, extent, common::Matrix::scaling(factors));
  }

  std::optional<Point> target_;
};

}  // namespace

TK_PLUGIN(tk::transform<Resample>("resample"))
