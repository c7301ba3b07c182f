#include "host/kernels/filter.hpp"

namespace toolkit::kernels {
namespace {

/// Visits each panel's rows for each tap, with the place of the same weights in `weights`.
template <class Visit>
void for_each_tap(const Weights& weights, const Visit& visit) {
  for_each_task(panel_count(weights.outputs), [&](int64_t index) {
    const Panel panel = panel_of(weights.outputs, index);
    for (int64_t tap = 0; tap < std::ssize(weights.taps); ++tap) {
      visit(panel, tap * weights.inputs,
            weights.data + weights.taps[tap] + panel.first * weights.output_step);
    }
  });
}

void copy_rows(ConstRows from, Rows to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) std::copy_n(from[row], columns, to[row]);
}

}  // namespace

Filter::Filter(int64_t depth, int64_t outputs)
    : depth_(depth), size_(depth * round_up(outputs, simd().lanes)), data_(size_) {}

Filter::Filter(const Weights& weights)
    : Filter(std::ssize(weights.taps) * weights.inputs, weights.outputs) {
  for_each_tap(weights, [&](const Panel& panel, int64_t row, const float* from) {
    const Rows to = rows(panel).from(row);
    if (panel.columns < panel.pitch) std::fill_n(to.data, weights.inputs * panel.pitch, 0.0F);
    if (weights.output_step == 1) {
      copy_rows({from, weights.input_step}, to, weights.inputs, panel.columns);
    } else {
      simd().transpose({from, weights.output_step}, to, panel.columns, weights.inputs);
    }
    for (int64_t input = 0; weights.scale != nullptr && input < weights.inputs; ++input) {
      std::transform(to[input], to[input] + panel.columns, weights.scale + panel.first, to[input],
                     std::multiplies());
    }
  });
}

void unpack_sum(std::span<const Filter> parts, const Weights& weights) {
  for_each_tap(weights, [&](const Panel& panel, int64_t row, float* to) {
    const Rows sum = parts.front().rows(panel).from(row);
    for (const Filter& part : parts.subspan(1)) {
      std::transform(sum[0], sum[weights.inputs], part.rows(panel)[row], sum[0], std::plus());
    }
    if (weights.output_step == 1) {
      copy_rows(sum.read_only(), {to, weights.input_step}, weights.inputs, panel.columns);
    } else {
      simd().transpose(sum.read_only(), {to, weights.output_step}, weights.inputs, panel.columns);
    }
  });
}

}  // namespace toolkit::kernels
