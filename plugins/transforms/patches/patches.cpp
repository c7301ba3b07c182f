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

/// The coarsest, if the slices are thick; otherwise the one with the fewest voxels.
int64_t axis_across_slices(const Point& sides, const Point& spacing) {
  const bool are_thick =
      std::ranges::max(spacing) > 3 * std::ranges::min(spacing) && std::ranges::min(sides) > 1;
  return are_thick ? spacing.rend() - std::max_element(spacing.rbegin(), spacing.rend()) - 1
                   : sides.rend() - std::min_element(sides.rbegin(), sides.rend()) - 1;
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
        scale_(setup.options["scale"].as<double>()),
        rotation_chance_(setup.options["rotation_chance"].as<double>()),
        zoom_(setup.options, "zoom"),
        zoom_chance_(setup.options["zoom_chance"].as<double>()),
        in_millimetres_(setup.options["millimetres"].as<bool>()),
        in_plane_(setup.options["in_plane"].as<bool>() && axes_ == 3) {
    auto sizes = setup.options["size"].list<int64_t>();
    if (sizes.size() == 1) sizes.resize(axes_, sizes[0]);
    if (std::ssize(sizes) != axes_ || std::ranges::count(sizes, 0) != 0) {
      throw tk::BadInput("size must be one size, or one for each of the data's ", axes_,
                         " axes; each is positive, or -1 for the whole axis");
    }
    for (int64_t i = 0; i < axes_; ++i) {
      const int64_t multiple = common::size_multiple(setup.description)[i];
      const int64_t given = sizes[axes_ - 1 - i];
      size_[i] = given < 0 ? -1 : common::round_up(given, multiple);
      if (size_[i] == given) continue;
      tk::log(TK_WARNING, tk::concat("the network takes multiples of ", multiple, ", so a crop of ",
                                     given, " becomes ", size_[i]));
    }
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const Extent unpadded = common::extent_of(common::image_of(sample));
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
    const Extent corner =
        extent == whole ? Extent{} : choose_corner(sample, unpadded, extent, random);
    sample.erase("class_locations");
    sample.erase("annotated_locations");
    if (warp_ > 0 && magnitude_.high > 0) describe_elasticity();
    if (random.chance(warp_)) {
      warp(sample, corner, extent, random);
    } else {
      common::crop(sample, corner, extent);
    }
    emit(sample);
  }

 private:
  Extent choose_corner(const tk::Record& sample, const Extent& unpadded, const Extent& extent,
                       tk::Random& random) const {
    const Extent whole = common::extent_of(common::image_of(sample));
    const bool is_listed = sample.has("class_locations");
    const Extent& grid = is_listed ? unpadded : whole;
    int64_t voxel = random.below(common::voxel_count(grid));
    if (is_listed) {
      const bool foreground = random.chance(foreground_) && sample["class_locations"].numel() > 0;
      if (const char* list = foreground ? "class_locations" : "annotated_locations";
          sample.has(list)) {
        const auto voxels = sample[list].values<int64_t>();
        voxel = voxels[random.below(std::ssize(voxels))];
      }
    } else if (sample.has("mask")) {
      const auto layers = sample["mask"].values<uint8_t>();
      voxel = choose_voxel(layers.first(common::voxel_count(whole)), random.chance(foreground_),
                           random);
    }
    Extent corner{};
    for (size_t i = 0; i < 3; ++i) {
      const int64_t center = voxel % grid[i] + (whole[i] - grid[i]) / 2;
      corner[i] = std::clamp<int64_t>(center - extent[i] / 2, 0, whole[i] - extent[i]);
      voxel /= grid[i];
    }
    return corner;
  }

  /// About the origin: scaling, translation, shear, and a rotation about each axis.
  Matrix random_affine(const Point& sides, const Point& spacing, tk::Random& random) const {
    const auto within = [&](double bound) { return random.uniform(-bound, bound); };
    const bool rotates = rotation_chance_ == 1 || random.chance(rotation_chance_);
    const bool zooms = (zoom_.low != 1 || zoom_.high != 1) && random.chance(zoom_chance_);
    const double zoom = zooms ? random.uniform(zoom_.low, zoom_.high) : 1;
    const int64_t still = in_plane_ ? axis_across_slices(sides, spacing) : -1;
    Matrix stretch;
    Matrix shear;
    Matrix rotations;
    for (int64_t i = 0; i < axes_; ++i) {
      stretch.rows[i][i] = (1 + within(scale_)) * (i == still ? 1 : zoom);
      const double shift = within(shift_ * sides[i]);
      stretch.rows[i][3] = in_millimetres_ ? std::round(shift) : shift;
      for (int64_t j = 0; j < axes_; ++j) {
        if (j != i) shear.rows[i][j] = within(shear_);
        if (j >= i || !rotates || i == still || j == still) continue;
        const double angle = within(radians_);
        Matrix rotation;
        rotation.rows[i][i] = rotation.rows[j][j] = std::cos(angle);
        rotation.rows[i][j] = std::sin(angle);
        rotation.rows[j][i] = -std::sin(angle);
        rotations = rotation * rotations;
      }
    }
    if (!in_millimetres_) return rotations * shear * stretch;
    const Matrix to_millimetres = Matrix::scaling(spacing);
    return to_millimetres.inverse() * rotations * shear * to_millimetres * stretch;
  }

  void warp(tk::Record& sample, const Extent& corner, const Extent& extent,
            tk::Random& random) const {
    const Point sides = common::to_point(extent);
    const Point spacing = common::world_of(sample).value_or(Matrix()).spacing();
    const Matrix from_center = Matrix::translation({sides[0] / 2, sides[1] / 2, sides[2] / 2});
    const Matrix to_former = Matrix::translation(common::to_point(corner)) * from_center *
                             random_affine(sides, spacing, random) * from_center.inverse();
    if (magnitude_.high == 0) return resample(sample, extent, to_former);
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
  double rotation_chance_;
  Range zoom_;
  double zoom_chance_;
  bool in_millimetres_;
  bool in_plane_;
};

}  // namespace

TK_PLUGIN(tk::transform<Patches>("patches"))
