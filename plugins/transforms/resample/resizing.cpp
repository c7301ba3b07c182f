#include "resizing.hpp"

#include <cmath>
#include <numbers>

#include "toolkit/sdk/ops.hpp"

namespace resizing {
namespace {

using common::Extent;

/// Lines that are filtered side by side.
constexpr int64_t kLanes = 16;
using Lanes = std::array<float, kLanes>;
/// Copies of its end values, beyond which a line's spline no longer feels it.
constexpr int64_t kMargin = 12;
constexpr auto kPole = static_cast<float>(std::numbers::sqrt3 - 2);

/// Where a new voxel's centre lies among the former ones'.
double position_of(int64_t index, int64_t former, int64_t size) {
  return static_cast<double>(former) / static_cast<double>(size) *
             (static_cast<double>(index) + 0.5) -
         0.5;
}

int64_t nearest_index(int64_t index, int64_t former, int64_t size) {
  const double nearest = std::floor(position_of(index, former, size) + 0.5);
  return std::clamp<int64_t>(static_cast<int64_t>(nearest), 0, former - 1);
}

/// Turns samples into the coefficients of the spline through them.
void solve_spline(std::vector<Lanes>& line) {
  Lanes last = line.front();
  for (float& value : last) value *= 6 / (1 - kPole);
  for (Lanes& values : line) {
    for (int64_t l = 0; l < kLanes; ++l) last[l] = 6 * values[l] + kPole * last[l];
    values = last;
  }
  for (float& value : last) value *= kPole / (kPole - 1);
  for (auto values = line.rbegin(); values != line.rend(); ++values) {
    for (int64_t l = 0; l < kLanes; ++l) last[l] = kPole * (last[l] - (*values)[l]);
    *values = last;
  }
}

struct SplineTap {
  int64_t first;
  std::array<float, 4> weights;

  explicit SplineTap(double position) : first(static_cast<int64_t>(position) - 1), weights() {
    const double t = position - std::floor(position);
    const auto outer = [](double d) { return static_cast<float>(d * d * d / 6); };
    const auto inner = [](double d) {
      return static_cast<float>((4 - 6 * d * d + 3 * d * d * d) / 6);
    };
    weights = {outer(1 - t), inner(t), inner(1 - t), outer(t)};
  }

  Lanes read(const std::vector<Lanes>& line) const {
    Lanes sum{};
    for (int64_t k = 0; k < 4; ++k) {
      for (int64_t l = 0; l < kLanes; ++l) sum[l] += weights[k] * line[first + k][l];
    }
    return sum;
  }
};

int64_t stride_of(const Extent& extent, size_t axis) {
  return axis == 0 ? 1 : axis == 1 ? extent[0] : extent[0] * extent[1];
}

tk::Values<float> resize_axis(const tk::Values<const float>& values, size_t axis, int64_t size) {
  Extent extent = common::extent_of(values.tensor());
  const int64_t former = std::exchange(extent[axis], size);
  const int64_t stride = stride_of(extent, axis);
  const int64_t lines = std::ssize(values) / former;
  const auto result = tk::Tensor::create<float>(common::shape_with(values.tensor(), extent));
  std::vector<SplineTap> taps;
  taps.reserve(size);
  for (int64_t i = 0; i < size; ++i) taps.emplace_back(position_of(i, former, size) + kMargin);

  std::vector<Lanes> line(former + 2 * kMargin);
  for (int64_t first = 0; first < lines; first += kLanes) {
    std::array<const float*, kLanes> from{};
    std::array<float*, kLanes> to{};
    for (int64_t l = 0; l < kLanes; ++l) {
      const int64_t own = std::min(first + l, lines - 1);
      from[l] = values.data() + own / stride * stride * former + own % stride;
      to[l] = result.data() + own / stride * stride * size + own % stride;
    }
    for (int64_t i = 0; i < std::ssize(line); ++i) {
      const int64_t offset = std::clamp<int64_t>(i - kMargin, 0, former - 1) * stride;
      for (int64_t l = 0; l < kLanes; ++l) line[i][l] = from[l][offset];
    }
    solve_spline(line);
    for (int64_t i = 0; i < size; ++i) {
      const Lanes made = taps[i].read(line);
      for (int64_t l = 0; l < kLanes; ++l) to[l][i * stride] = made[l];
    }
  }
  return result;
}

/// Calls `visit(part, row's values)`, where a part is a channel, or one of its slices across
/// `axis`.
template <class T, class Visit>
void for_each_run(const tk::Values<T>& values, std::optional<size_t> axis, const Visit& visit) {
  const Extent extent = common::extent_of(values.tensor());
  const int64_t run = axis ? stride_of(extent, *axis) : common::voxel_count(extent);
  const int64_t slices = axis ? extent[*axis] : 1;
  for (int64_t i = 0; i * run < std::ssize(values); ++i)
    visit(i * run / common::voxel_count(extent) * slices + i % slices,
          values.subspan(i * run, run));
}

/// The two former voxels that a new one lies between.
struct LinearTap {
  std::array<int64_t, 2> offsets;
  double share;  ///< The second's.
};

std::vector<LinearTap> linear_taps(int64_t former, int64_t size, int64_t stride, bool is_nearest) {
  std::vector<LinearTap> taps;
  for (int64_t i = 0; i < size; ++i) {
    const double position =
        is_nearest ? static_cast<double>(nearest_index(i, former, size))
                   : std::clamp(position_of(i, former, size), 0.0, static_cast<double>(former - 1));
    taps.push_back({{static_cast<int64_t>(position) * stride,
                     static_cast<int64_t>(std::ceil(position)) * stride},
                    position - std::floor(position)});
  }
  return taps;
}

/// A tie goes to the nearest voxel's class, or else to the lowest.
uint8_t vote(const uint8_t* ids, const std::array<const LinearTap*, 3>& taps) {
  std::array<uint8_t, 8> found{};
  for (size_t i = 0; i < 8; ++i)
    found[i] =
        ids[taps[0]->offsets[i & 1] + taps[1]->offsets[i >> 1 & 1] + taps[2]->offsets[i >> 2]];
  if (std::ranges::count(found, found[0]) == 8) return found[0];
  std::array<double, 8> weights{};  // At the first neighbour of each class.
  size_t nearest = 0;
  for (size_t a = 0; a < 3; ++a) nearest |= taps[a]->share >= 0.5 ? 1 << a : 0;
  const auto place_of = [&](size_t i) {
    return std::ranges::find(found, found[i]) - found.begin();
  };
  for (size_t i = 0; i < 8; ++i) {
    double weight = 1;
    for (size_t a = 0; a < 3; ++a)
      weight *= (i >> a & 1) != 0 ? taps[a]->share : 1 - taps[a]->share;
    weights[place_of(i)] += weight;
  }
  const double most = std::ranges::max(weights);
  if (weights[place_of(nearest)] == most) return found[nearest];
  uint8_t lowest = UINT8_MAX;
  for (size_t i = 0; i < 8; ++i) lowest = weights[i] == most ? std::min(lowest, found[i]) : lowest;
  return lowest;
}

}  // namespace

std::optional<size_t> thick_axis(const common::Point& from, const common::Point& to) {
  for (const common::Point& spacing : {from, to}) {
    const auto* const coarsest = std::ranges::max_element(spacing);
    if (*coarsest <= 3 * std::ranges::min(spacing)) continue;
    // Lengths from a matrix of floats differ in their last digits.
    const auto is_as_coarse = [&](double other) { return other > *coarsest * (1 - 1e-6); };
    if (std::ranges::count_if(spacing, is_as_coarse) > 1) break;
    return coarsest - spacing.begin();
  }
  return std::nullopt;
}

tk::Tensor resize_image(const tk::Tensor& image, const Extent& extent,
                        std::optional<size_t> nearest_axis) {
  const Extent former = common::extent_of(image);
  tk::Values<const float> values = image.values<float>();
  std::vector<std::array<float, 2>> ranges(
      image.size(0) * (nearest_axis ? former[*nearest_axis] : 1), {INFINITY, -INFINITY});
  for_each_run(values, nearest_axis, [&](int64_t part, std::span<const float> run) {
    auto [low, high] = ranges[part];
    for (const float value : run) {
      low = std::min(low, value);
      high = std::max(high, value);
    }
    ranges[part] = {low, high};
  });

  // What shrinks most goes first, which leaves the least to do.
  std::array<size_t, 3> order{0, 1, 2};
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return extent[a] * former[b] < extent[b] * former[a]; });
  std::optional<tk::Values<float>> resized;
  for (const size_t axis : order) {
    if (axis == nearest_axis || extent[axis] == former[axis]) continue;
    resized = resize_axis(values, axis, extent[axis]);
    values = resized->tensor().values<float>();
  }
  if (resized) {
    for_each_run(*resized, nearest_axis, [&](int64_t part, std::span<float> run) {
      const auto [low, high] = ranges[part];
      for (float& value : run) value = std::min(std::max(value, low), high);
    });
  }
  if (!nearest_axis || extent[*nearest_axis] == former[*nearest_axis]) return values.tensor();
  std::vector<int64_t> slices(extent[*nearest_axis]);
  for (int64_t i = 0; i < std::ssize(slices); ++i)
    slices[i] = nearest_index(i, former[*nearest_axis], std::ssize(slices));
  return index_select(values.tensor(), -1 - static_cast<int64_t>(*nearest_axis),
                      tk::Tensor::from(slices));
}

tk::Tensor resize_classes(const tk::Tensor& mask, const Extent& extent,
                          std::optional<size_t> nearest_axis) {
  const Extent former = common::extent_of(mask);
  std::array<std::vector<LinearTap>, 3> taps;
  for (size_t a = 0; a < 3; ++a)
    taps[a] = linear_taps(former[a], extent[a], stride_of(former, a), a == nearest_axis);
  const auto ids = mask.values<uint8_t>();
  const auto result = tk::Tensor::create<uint8_t>(common::shape_with(mask, extent));
  uint8_t* next = result.data();
  for (int64_t first = 0; first < std::ssize(ids); first += common::voxel_count(former)) {
    for (const LinearTap& z : taps[2]) {
      for (const LinearTap& y : taps[1]) {
        for (const LinearTap& x : taps[0]) *next++ = vote(ids.data() + first, {&x, &y, &z});
      }
    }
  }
  return result.tensor();
}

}  // namespace resizing
