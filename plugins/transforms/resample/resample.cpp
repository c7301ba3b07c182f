#include <cmath>

#include "common/volumes/regrid.hpp"
#include "resizing.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

using common::Extent;
using common::Matrix;
using common::Point;

constexpr double kMostVoxels = 0x1p31;

/// Also tells the host along which of the source's axes it is to take the nearest logits.
void resize_cubically(tk::Record& sample, const Extent& extent, const Matrix& to_former,
                      const Point& from, const Point& to) {
  const std::optional<size_t> thick = resizing::thick_axis(from, to);
  common::regrid(sample, to_former, [&](const tk::Field& field) {
    return (tk::holds_classes(field) ? resizing::resize_classes : resizing::resize_image)(
        field.tensor, extent, thick);
  });
  // NOLINTNEXTLINE(readability-suspicious-call-argument): this is the way back.
  if (const std::optional<size_t> axis = resizing::thick_axis(to, from)) {
    const auto order = common::AxisOrder::nearest(Matrix::from(sample["to_source"]));
    sample.set("nearest_axis", tk::Tensor::from<int64_t>(
                                   {std::ranges::find(order.from, *axis) - order.from.begin()}));
  }
}

class Resample {
 public:
  explicit Resample(const tk::Setup& setup)
      : is_cubic_(setup.options["order"].as<std::string>() == "cubic"),
        is_along_grid_(setup.options["spacing"].size() == 0 &&
                       setup.options["grid_spacing"].size() > 0) {
    auto spacing = setup.options[is_along_grid_ ? "grid_spacing" : "spacing"].list<double>();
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
    const std::optional<Matrix> world = common::world_of(sample);
    if (target_ && world) to_spacing(sample, *world, *target_);
    if (target_ && !world)
      tk::log(TK_WARNING, "samples without a spacing of their own are not resampled");
    emit(sample);
  }

 private:
  /// The volume keeps its bounds, so the spacing is the nearest that fits them a whole number of
  /// times.
  void to_spacing(tk::Record& sample, const Matrix& world, const Point& target) const {
    const Extent former = common::extent_of(common::image_of(sample));
    const auto order = is_along_grid_ ? common::AxisOrder() : common::AxisOrder::nearest(world);
    const Point own = world.spacing();
    Point wanted{};
    Point sizes = common::to_point(former);
    for (size_t i = 0; i < 3; ++i) {
      const size_t axis = order.from[i];
      wanted[axis] = target[i] > 0 ? target[i] : own[axis];
      sizes[axis] = std::max(1.0, is_cubic_ ? std::nearbyint(own[axis] / wanted[axis] * sizes[axis])
                                            : std::round(sizes[axis] * own[axis] / wanted[axis]));
    }
    if (sizes[0] * sizes[1] * sizes[2] > kMostVoxels) {
      throw tk::BadInput("from its spacing of ", common::describe(own), " mm it would grow to ",
                         common::describe(sizes),
                         " voxels; check its header, and transforms.resample.spacing");
    }
    Extent extent{};
    Point factors{};
    for (size_t i = 0; i < 3; ++i) {
      extent[i] = static_cast<int64_t>(sizes[i]);
      factors[i] = static_cast<double>(former[i]) / sizes[i];
    }
    if (extent == former) return;
    if (is_cubic_) return resize_cubically(sample, extent, Matrix::scaling(factors), own, wanted);
    resample(sample, extent, Matrix::scaling(factors));
  }

  bool is_cubic_;
  bool is_along_grid_;
  std::optional<Point> target_;
};

}  // namespace

TK_PLUGIN(tk::transform<Resample>("resample"))
