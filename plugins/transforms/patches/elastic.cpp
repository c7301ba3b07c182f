#include "elastic.hpp"

#include <cmath>
#include <numbers>

namespace patches {
namespace {

const double kRootPi = std::sqrt(std::numbers::pi);

}  // namespace

double rms_displacement(double sigma, double magnitude) {
  return magnitude / std::numbers::sqrt3 * std::pow(2 * sigma * kRootPi, -1.5);
}

ElasticField::ElasticField(const common::Extent& extent, int64_t axes, double sigma,
                           double magnitude, tk::Random& random) {
  std::array<size_t, 3> points{};
  for (size_t axis = 0; axis < 3; ++axis) {
    for (int64_t index = 0; index < extent[axis]; ++index) {
      const double position = static_cast<double>(index) / sigma;
      Reach reach{static_cast<size_t>(position), {}};
      for (size_t tap = 0; tap < kTaps; ++tap) {
        const double distance = position + 3 - static_cast<double>(reach.first + tap);
        reach.weights[tap] = static_cast<float>(std::exp(-distance * distance / 2));
      }
      reaches_[axis].push_back(reach);
    }
    points[axis] = reaches_[axis].back().first + kTaps;
  }
  line_.resize(points[0]);
  plane_.resize(points[0] * points[1]);
  lattice_.resize(plane_.size() * points[2]);

  // The squared weights along an axis sum to the root of pi.
  const double bound =
      std::numbers::sqrt3 * rms_displacement(sigma, magnitude) * std::pow(kRootPi, -1.5);
  for (Vector& point : lattice_) {
    for (int64_t axis = 0; axis < axes; ++axis)
      point[axis] = static_cast<float>(random.uniform(-bound, bound));
  }
}

void ElasticField::contract(const std::vector<Vector>& from, const Reach& reach,
                            std::span<Vector> to) {
  for (size_t i = 0; i < to.size(); ++i) {
    Vector sum{};
    for (size_t tap = 0; tap < kTaps; ++tap) {
      const Vector& point = from[(reach.first + tap) * to.size() + i];
      for (size_t k = 0; k < sum.size(); ++k) sum[k] += reach.weights[tap] * point[k];
    }
    to[i] = sum;
  }
}

void ElasticField::displace(int64_t y, int64_t z, std::span<common::Point> row) {
  if (std::exchange(plane_z_, z) != z) contract(lattice_, reaches_[2][z], plane_);
  contract(plane_, reaches_[1][y], line_);
  for (size_t x = 0; x < row.size(); ++x) {
    Vector shift;
    contract(line_, reaches_[0][x], {&shift, 1});
    for (size_t axis = 0; axis < 3; ++axis) row[x][axis] += shift[axis];
  }
}

}  // namespace patches
