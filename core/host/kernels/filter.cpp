#include "host/kernels/filter.hpp"

namespace toolkit::kernels {
namespace {

/// With fewer, balancing the other side costs more than it saves.
constexpr int64_t kBalancedOutputs = 64;
constexpr int64_t kBalancedDepth = 64;

/// Calls visit(offset in the packed rows, place in the weights, number of rows) for each tap.
template <class Visit>
void for_each_tap(const Weights& weights, const Panel& panel, Range rows, const Visit& visit) {
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t input = row % weights.inputs;
    const int64_t count = std::min(weights.inputs - input, rows.end - row);
    visit((row - rows.begin) * panel.pitch,
          weights.data + weights.taps[row / weights.inputs] + input * weights.input_step +
              panel.first * weights.output_step,
          count);
    row += count;
  }
}

}  // namespace

void pack(const Weights& weights, const Panel& panel, Range rows, float* to) {
  if (panel.columns < panel.pitch) std::fill_n(to, rows.size() * panel.pitch, 0.0F);
  for_each_tap(weights, panel, rows, [&](int64_t offset, const float* from, int64_t count) {
    if (weights.output_step == 1) {
      simd().copy({from, weights.input_step}, {to + offset, panel.pitch}, count, panel.columns);
    } else {
      simd().transpose({from, weights.output_step}, {to + offset, panel.pitch}, panel.columns,
                       count);
    }
  });
  if (weights.scale == nullptr) return;
  for (float* row = to; row < to + rows.size() * panel.pitch; row += panel.pitch)
    std::transform(row, row + panel.columns, weights.scale + panel.first, row, std::multiplies());
}

void unpack(const float* from, const Panel& panel, Range rows, const Weights& weights) {
  for_each_tap(weights, panel, rows, [&](int64_t offset, float* to, int64_t count) {
    if (weights.output_step == 1) {
      simd().copy({from + offset, panel.pitch}, {to, weights.input_step}, count, panel.columns);
    } else {
      simd().transpose({from + offset, panel.pitch}, {to, weights.output_step}, count,
                       panel.columns);
    }
  });
}

Filter::Filter(int64_t depth, int64_t outputs)
    : outputs_(outputs),
      depth_(depth),
      size_(depth * round_up(outputs, simd().lanes)),
      data_(size_) {}

Filter::Filter(const Weights& weights) : Filter(weights.depth(), weights.outputs) {
  for_each_task(panel_count(weights.outputs), [&](int64_t index) {
    const Panel panel = panel_of(weights.outputs, index);
    pack(weights, panel, {0, depth_}, rows(panel).data);
  });
}

void Filter::pair(const std::vector<Range>& pieces) {
  for_each_task(panel_count(outputs_), [&](int64_t index) {
    const Panel panel = panel_of(outputs_, index);
    for (const Range& piece : pieces) {
      const Rows part = rows(panel).from(piece.begin);
      simd().pair_rows(part.read_only(), part, piece.size(), panel.pitch, 1);
    }
  });
}

void Filter::balance(const std::vector<Range>& pieces) {
  if (!balances_products() || outputs_ < kBalancedOutputs || pieces.empty() ||
      pieces.back().size() < kBalancedDepth) {
    return;
  }
  balances_ = Buffer(2 * std::ssize(pieces) * round_up(outputs_, simd().lanes));
  for_each_task(panel_count(outputs_), [&](int64_t index) {
    const Panel panel = panel_of(outputs_, index);
    for (int64_t piece = 0; piece < std::ssize(pieces); ++piece) {
      simd().balance_columns(rows(panel).from(pieces[piece].begin), pieces[piece].size(),
                             panel.pitch, balances(panel, piece));
    }
  });
}

}  // namespace toolkit::kernels
