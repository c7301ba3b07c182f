#include <cmath>
#include <iomanip>
#include <numbers>

#include "common/masks/labels.hpp"
#include "common/volumes/regrid.hpp"
#include "elastic.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Extent;
using common::Matrix;
using common::Point;

/// Training on more than this at once takes many gigabytes.
constexpr int64_t kManyVoxels = int64_t{1} << 24;

struct Range {
  double low;
  double high;

  Range(const tk::Node& options, const char* name) {
    const auto ends = options[name].list<double>();
    if (ends.empty() || ends.size() > 2 || ends.front() > ends.back())
      throw tk::BadInput(name, " must be one number, or the lowest and the highest");
    low = ends.front();
    high = ends.back();
  }
};

/// Any voxel of the foreground, or of the background; if there is none, of the other.
int64_t choose_voxel(std::span<const uint8_t> mask, bool foreground, tk::Random& random) {
  for (const bool wanted : {foreground, !foreground}) {
    const auto fits = [&](uint8_t value) {
      return value != common::kIgnored && (value != 0) == wanted;
    };
    const int64_t count = std::ranges::count_if(mask, fits);
    if (count == 0) continue;
    int64_t left = random.below(count);
    return std::ranges::find_if(mask, [&](uint8_t value) { return fits(value) && left-- == 0; }) -
           mask.begin();
  }
  return random.below(std::ssize(mask));
}

class Patches {
 public:
  explicit Patches(const tk::Setup& setup)
      : axes_(common::axes_of(setup.description)),
        foreground_(setup.options["foreground"].as<double>()),
        warp_(setup.options["warp"].as<double>()),
        sigma_(setup.options, "sigma"),
        magnitude_(setup.options, "magnitude"),
        radians_(setup.options["degrees"].as<double>() * std::numbers::pi / 180),
        shear_(setup.options["shear"].as<double>()),
        shift_(setup.options["shift"].as<double>()),
        scale_(setup.options["scale"].as<double>()) {
    auto sizes = setup.options["size"].list<int64_t>();
    if (sizes.size() == 1) sizes.resize(axes_, sizes[0]);
    if (std::ssize(sizes) != axes_ || std::ranges::count(sizes, 0) != 0) {
      throw tk::BadInput("size must be one size, or one for each of the data's ", axes_,
                         " axes; each is positive, or -1 for the whole axis");
    }
    const int64_t multiple = common::size_multiple(setup.description);
    for (int64_t i = 0; i < axes_; ++i) {
      const int64_t given = sizes[axes_ - 1 - i];
      size_[i] = given < 0 ? -1 : common::round_up(given, multiple);
      if (size_[i] == given) continue;
      tk::log(TK_WARNING, tk::concat("the network takes multiples of ", multiple, ", so a crop of ",
                                     given, " becomes ", size_[i]));
    }
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    common::pad_to(sample, size_);
    const Extent whole = common::extent_of(common::image_of(sample));
    Extent extent{};
    for (size_t i = 0; i < 3; ++i) extent[i] = size_[i] < 0 ? whole[i] : size_[i];
    if (extent == whole && common::voxel_count(whole) > kManyVoxels) {
      tk::log(TK_WARNING,
              "whole samples of this size take much memory to train on; for crops, add --set "
              "transforms.patches.size=128");
    }
    tk::Random random;
    const Extent corner = extent == whole ? Extent{} : choose_corner(sample, whole, extent, random);
    if (warp_ > 0 && magnitude_.high > 0) describe_elasticity();
    if (random.chance(warp_)) {
      warp(sample, corner, extent, random);
    } else {
      common::crop(sample, corner, extent);
    }
    emit(sample);
  }

 private:
  Extent choose_corner(const tk::Record& sample, const Extent& whole, const Extent& extent,
                       tk::Random& random) const {
    int64_t voxel = random.below(common::voxel_count(whole));
    if (sample.has("mask")) {
      const auto layers = sample["mask"].values<uint8_t>();
      voxel = choose_voxel(layers.first(common::voxel_count(whole)), random.chance(foreground_),
                           random);
    }
    Extent corner{};
    for (size_t i = 0; i < 3; ++i) {
      corner[i] = std::clamp<int64_t>(voxel % whole[i] - extent[i] / 2, 0, whole[i] - extent[i]);
      voxel /= whole[i];
    }
    return corner;
  }

  /// About the origin: scaling, translation, shear, and a rotation about each axis.
  Matrix random_affine(const Point& sides, tk::Random& random) const {
    const auto within = [&](double bound) { return random.uniform(-bound, bound); };
    Matrix stretch;
    Matrix shear;
    Matrix rotations;
    for (int64_t i = 0; i < axes_; ++i) {
      stretch.rows[i][i] = 1 + within(scale_);
      stretch.rows[i][3] = within(shift_ * sides[i]);
      for (int64_t j = 0; j < axes_; ++j) {
        if (j != i) shear.rows[i][j] = within(shear_);
        if (j >= i) continue;
        const double angle = within(radians_);
        Matrix rotation;
        rotation.rows[i][i] = rotation.rows[j][j] = std::cos(angle);
        rotation.rows[i][j] = std::sin(angle);
        rotation.rows[j][i] = -std::sin(angle);
        rotations = rotation * rotations;
      }
    }
    return rotations * shear * stretch;
  }

  void warp(tk::Record& sample, const Extent& corner, const Extent& extent,
            tk::Random& random) const {
    const Point sides = common::to_point(extent);
    const Matrix from_center = Matrix::translation({sides[0] / 2, sides[1] / 2, sides[2] / 2});
    const Matrix to_former = Matrix::translation(common::to_point(corner)) * from_center *
                             random_affine(sides, random) * from_center.inverse();
    const double sigma = random.uniform(sigma_.low, sigma_.high);
    patches::ElasticField field(extent, axes_, sigma,
                                random.uniform(magnitude_.low, magnitude_.high), random);
    resample(sample, extent, to_former,
             [&](int64_t y, int64_t z, std::span<Point> row) { field.displace(y, z, row); });
  }

  void describe_elasticity() const {
    tk::log(TK_INFO, tk::concat(std::setprecision(2), "Elastic warp: voxels move by ",
                                patches::rms_displacement(sigma_.high, magnitude_.low), " to ",
                                patches::rms_displacement(sigma_.low, magnitude_.high),
                                " along each axis (RMS)"));
  }

  int64_t axes_;
  Extent size_{-1, -1, -1};
  double foreground_;
  double warp_;
  Range sigma_;
  Range magnitude_;
  double radians_;
  double shear_;
  double shift_;
  double scale_;
};

}  // namespace

TK_PLUGIN(tk::transform<Patches>("patches"))
