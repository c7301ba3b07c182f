#include "host/infer/map_classes.hpp"

#include <array>

namespace toolkit {
namespace {

/// A position between two voxels of one axis.
struct Between {
  int64_t offset;
  int64_t step;  ///< To the second; 0 if it has no weight.
  double share;  ///< The second's.
};

Between between(double position, int64_t size, int64_t stride) {
  constexpr double kRounding = 1e-6;
  const double centered = std::clamp(position - 0.5, 0.0, static_cast<double>(size - 1));
  const auto index = static_cast<int64_t>(centered + kRounding);
  const double share = centered - static_cast<double>(index);
  return {index * stride, share > kRounding ? stride : 0, share};
}

template <class T>
T vote(const T* classes, const std::array<Between, 3>& axes) {
  const auto& [x, y, z] = axes;
  const T* const corner = classes + x.offset + y.offset + z.offset;
  if (x.step + y.step + z.step == 0) return *corner;
  std::array<T, 8> found{};
  for (int64_t i = 0; i < 8; ++i)
    found[i] = corner[(i & 1) * x.step + (i >> 1 & 1) * y.step + (i >> 2) * z.step];
  if (std::ranges::count(found, found[0]) == 8) return found[0];

  std::array<double, 8> weights{};  // At the first neighbour of each class.
  for (size_t i = 0; i < 8; ++i) {
    double weight = 1;
    for (size_t a = 0; a < 3; ++a) weight *= (i >> a & 1) != 0 ? axes[a].share : 1 - axes[a].share;
    weights[std::ranges::find(found, found[i]) - found.begin()] += weight;
  }
  return found[std::ranges::max_element(weights) - weights.begin()];
}

template <class T>
void resample_channel(const at::Tensor& input, const double* matrix, const at::Tensor& result) {
  const T* const classes = input.const_data_ptr<T>();
  T* next = result.mutable_data_ptr<T>();
  const std::array sizes{input.size(2), input.size(1), input.size(0)};
  const std::array strides{input.stride(2), input.stride(1), input.stride(0)};
  const int64_t height = result.size(1);
  const int64_t width = result.size(2);
  const auto center = [](int64_t index) { return static_cast<double>(index) + 0.5; };
  for (int64_t row = 0; row < result.size(0) * height; ++row) {
    const double y = center(row % height);
    const double z = center(row / height);
    for (int64_t x = 0; x < width; ++x) {
      std::array<Between, 3> axes{};
      bool is_inside = true;
      for (size_t a = 0; a < 3; ++a) {
        const double* const m = matrix + 4 * a;
        const double position = m[0] * center(x) + m[1] * y + m[2] * z + m[3];
        is_inside = is_inside && position >= 0 && position <= static_cast<double>(sizes[a]);
        axes[a] = between(position, sizes[a], strides[a]);
      }
      *next++ = is_inside ? vote(classes, axes) : T();
    }
  }
}

}  // namespace

at::Tensor resample_classes(const at::Tensor& classes, const at::Tensor& to_input,
                            at::IntArrayRef sizes) {
  const bool narrow = classes.dtype() == at::kByte;
  const at::Tensor input = narrow ? classes : classes.to(at::kLong);
  const at::Tensor matrix = to_input.contiguous();
  const at::Tensor result = input.new_empty({input.size(0), sizes[0], sizes[1], sizes[2]});
  for (int64_t channel = 0; channel < input.size(0); ++channel) {
    (narrow ? resample_channel<uint8_t>
            : resample_channel<int64_t>)(input[channel], matrix.const_data_ptr<double>(),
                                         result[channel]);
  }
  return result.to(classes.scalar_type());
}

}  // namespace toolkit
