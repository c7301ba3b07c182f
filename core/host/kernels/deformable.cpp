#include "host/kernels/deformable.hpp"

#include <ATen/record_function.h>
#include <torch/csrc/autograd/custom_function.h>

#include "host/kernels/simd/simd.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {
namespace {

/// The map that a point looks at.
struct SampledMap {
  int64_t first_cell, height, width;
};

/// One of the two cells on either side of a place, along one axis.
struct Neighbour {
  int64_t index;
  float share;
  float slope;    ///< Of the share, by the place as a part of the map's size.
  size_t exists;  ///< 1 or 0.
};

/// For a place above -1 and below `size`.
inline std::array<Neighbour, 2> neighbours(float place, int64_t size) {
  const int64_t first = static_cast<int64_t>(place + 1) - 1;
  const float beyond = place - static_cast<float>(first);
  const auto slope = static_cast<float>(size);
  return {{{first, 1 - beyond, -slope,
            static_cast<size_t>(static_cast<uint64_t>(first) < static_cast<uint64_t>(size))},
           {first + 1, beyond, slope, static_cast<size_t>(first + 1 < size)}}};
}

/// The cells around all the points of one query and head. Those outside their map are left out.
class Corners {
 public:
  Corners(const std::vector<SampledMap>& maps, bool has_gradients)
      : maps_(maps),
        has_gradients_(has_gradients),
        rows_(4 * maps.size()),
        factors_(rows_.size()),
        of_factors_(rows_.size()),
        shares_(rows_.size()) {}

  Blend find(const float* locations, const float* weights, ConstRows cells, int64_t channels) {
    size_t count = 0;
    for (size_t point = 0; point < maps_.size(); ++point) {
      const auto [first_cell, height, width] = maps_[point];
      const auto [high, wide] = std::array{static_cast<float>(height), static_cast<float>(width)};
      const float x = locations[2 * point] * wide - 0.5F;
      const float y = locations[2 * point + 1] * high - 0.5F;
      if (!(x > -1 && x < wide && y > -1 && y < high)) continue;
      const auto rows = neighbours(y, height);
      const auto columns = neighbours(x, width);
      // No branch depends on the place, since none could be foreseen.
#pragma GCC unroll 4
      for (size_t corner = 0; corner < 4; ++corner) {
        const Neighbour& row = rows[corner / 2];
        const Neighbour& column = columns[corner % 2];
        rows_[count] = first_cell + row.index * width + column.index;
        factors_[count] = weights[point] * column.share * row.share;
        if (has_gradients_)
          shares_[count] = {point, column.share * row.share, column.slope * row.share,
                            row.slope * column.share};
        count += row.exists & column.exists;
      }
    }
    count_ = count;
    return {cells, channels, {rows_.data(), count_}, factors_.data()};
  }

  float* of_factors() { return of_factors_.data(); }

  /// From the gradients of the factors, which have been written.
  void add_gradients(const float* weights, float* of_locations, float* of_weights) const {
    for (size_t i = 0; i < count_; ++i) {
      const auto [point, share, by_x, by_y] = shares_[i];
      of_weights[point] += of_factors_[i] * share;
      of_locations[2 * point] += of_factors_[i] * weights[point] * by_x;
      of_locations[2 * point + 1] += of_factors_[i] * weights[point] * by_y;
    }
  }

 private:
  /// A cell's share in a point's sample, and how that changes with the location.
  struct Share {
    size_t point;
    float share, by_x, by_y;
  };

  const std::vector<SampledMap>& maps_;
  bool has_gradients_;
  std::vector<int64_t> rows_;
  std::vector<float> factors_, of_factors_;
  std::vector<Share> shares_;
  size_t count_ = 0;
};

/// Calls `body(corners, blend, index, cell)` for each query and head: `index` counts those, and
/// `cell` is where that head's values begin. No two threads have the same head of an image.
template <class Body>
void for_each_query(const torch::autograd::variable_list& inputs, at::IntArrayRef sizes,
                    at::IntArrayRef points, bool has_gradients, const Body& body) {
  std::vector<SampledMap> maps;
  for (int64_t level = 0, first = 0; level < std::ssize(points); ++level) {
    maps.insert(maps.end(), points[level], {first, sizes[2 * level], sizes[2 * level + 1]});
    first += sizes[2 * level] * sizes[2 * level + 1];
  }
  const at::Tensor& value = inputs[0];
  const int64_t heads = value.size(2);
  const int64_t channels = value.size(3);
  const int64_t queries = inputs[1].size(1);
  const auto* const values = value.const_data_ptr<float>();
  const auto* const locations = inputs[1].const_data_ptr<float>();
  const auto* const weights = inputs[2].const_data_ptr<float>();
  for_each_task(value.size(0) * heads, [&](int64_t task) {
    const int64_t image = task / heads;
    const int64_t cell = (image * value.size(1) * heads + task % heads) * channels;
    Corners corners(maps, has_gradients);
    for (int64_t query = 0; query < queries; ++query) {
      const int64_t index = (image * queries + query) * heads + task % heads;
      const int64_t point = index * std::ssize(maps);
      body(corners,
           corners.find(locations + 2 * point, weights + point, {values + cell, heads * channels},
                        channels),
           index, cell);
    }
  });
}

struct DeformableFunction : torch::autograd::Function<DeformableFunction> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;

  static at::Tensor forward(Context* context, const at::Tensor& value, const at::Tensor& locations,
                            const at::Tensor& weights, const std::vector<int64_t>& sizes,
                            const std::vector<int64_t>& points) {
    context->saved_data["sizes"] = sizes;
    context->saved_data["points"] = points;
    context->save_for_backward({value, locations, weights});
    at::Tensor output =
        value.new_empty({value.size(0), weights.size(1), value.size(2) * value.size(3)});
    auto* const out = output.mutable_data_ptr<float>();
    for_each_query({value, locations, weights}, sizes, points, /*has_gradients=*/false,
                   [&](Corners& /*corners*/, const Blend& blend, int64_t index, int64_t /*cell*/) {
                     simd().blend(blend, out + index * blend.channels);
                   });
    return output;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    RECORD_FUNCTION("toolkit::deformable_attention_gradient", {});
    const Tensors inputs = context->get_saved_variables();
    const at::Tensor gradient = gradients[0].contiguous();
    Tensors results;
    for (const at::Tensor& input : inputs) results.push_back(input.new_zeros(input.sizes()));
    const auto* const given = gradient.const_data_ptr<float>();
    const auto* const weights = inputs[2].const_data_ptr<float>();
    auto* const of_value = results[0].mutable_data_ptr<float>();
    auto* const of_locations = results[1].mutable_data_ptr<float>();
    auto* const of_weights = results[2].mutable_data_ptr<float>();
    const int64_t count = inputs[2].size(3);
    for_each_query(inputs, context->saved_data["sizes"].toIntVector(),
                   context->saved_data["points"].toIntVector(), /*has_gradients=*/true,
                   [&](Corners& corners, const Blend& blend, int64_t index, int64_t cell) {
                     simd().blend_back(blend, given + index * blend.channels,
                                       {of_value + cell, blend.cells.pitch}, corners.of_factors());
                     corners.add_gradients(weights + index * count,
                                           of_locations + 2 * index * count,
                                           of_weights + index * count);
                   });
    results.resize(5);
    return results;
  }
};

}  // namespace

at::Tensor attend_deformably(const at::Tensor& value, const at::Tensor& locations,
                             const at::Tensor& weights, at::IntArrayRef sizes,
                             at::IntArrayRef points) {
  return DeformableFunction::apply(value.contiguous(), locations.contiguous(), weights.contiguous(),
                                   sizes.vec(), points.vec());
}

}  // namespace toolkit::kernels
