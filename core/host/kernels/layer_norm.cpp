#include "host/kernels/layer_norm.hpp"

#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"

namespace toolkit::kernels {

void LayerNorm::apply(const at::Tensor& input, const Encoded& output) const {
  RECORD_FUNCTION("toolkit::layer_norm", {});
  const at::Tensor source = with_channels_last(input);
  const Grid grid = grid_of(source);
  const RowNorm norm{grid.channels, weight.const_data_ptr<float>(), bias.const_data_ptr<float>(),
                     static_cast<float>(epsilon)};
  for_each_range(grid.pixels(), grid.channels, [&](Range pixels) {
    output.write(pixels, [&](Range piece, Rows to) {
      simd().layer_norm(norm, grid.rows.from(piece.begin).read_only(), to, piece.size());
    });
  });
}

}  // namespace toolkit::kernels
