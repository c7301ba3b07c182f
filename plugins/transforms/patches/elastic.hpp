#pragma once

#include <span>
#include <vector>

#include "common/volumes/grid.hpp"
#include "toolkit/sdk/random.hpp"

namespace patches {

/// The RMS displacement along each axis, in voxels, of uniform noise between -1 and 1 that is
/// blurred in three dimensions by a Gaussian of `sigma` and multiplied by `magnitude`.
double rms_displacement(double sigma, double magnitude);

/// A random field with the size and the smoothness of that blurred noise. It is a sum of Gaussians
/// on a lattice one sigma apart, which has the same covariance and costs a few taps a voxel, where
/// the blur costs hundreds.
class ElasticField {
 public:
  ElasticField(const common::Extent& extent, int64_t axes, double sigma, double magnitude,
               tk::Random& random);

  /// Adds the field to the positions of one row. Fastest when rows come plane by plane.
  void displace(int64_t y, int64_t z, std::span<common::Point> row);

 private:
  static constexpr size_t kTaps = 8;
  /// Padded to four, so that a vector is one register.
  using Vector = std::array<float, 4>;

  /// The lattice points that reach one position on an axis.
  struct Reach {
    size_t first;
    std::array<float, kTaps> weights;
  };

  /// Sums slices of `from`, each of the size of `to`, by those weights.
  static void contract(const std::vector<Vector>& from, const Reach& reach, std::span<Vector> to);

  std::array<std::vector<Reach>, 3> reaches_;
  std::vector<Vector> lattice_;  // [z, y, x]
  std::vector<Vector> plane_;    // [y, x], at plane_z_
  std::vector<Vector> line_;     // [x]
  int64_t plane_z_ = -1;
};

}  // namespace patches
