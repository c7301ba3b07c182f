#include "host/kernels/depthwise.hpp"

#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"

namespace toolkit::kernels {
namespace {

constexpr int64_t kLineSharesForAThread = 4;

/// The lines of a stencil's places, in a fixed number of shares.
class TapLines {
 public:
  TapLines(const Grid& input, const Stencil& stencil, const Grid& output)
      : input_(input),
        stencil_(stencil),
        output_(output),
        count_(stencil.size[2] == 0 ? 0 : input.batch * stencil.size[0] * stencil.size[1]),
        shares_(std::min(count_, kLineSharesForAThread * thread_count())) {}

  int64_t shares() const { return shares_; }

  /// `table` has a row of weights for each tap.
  void visit(int64_t share, Rows table, const Finish& finish, void (*body)(const TapLine&)) const {
    const int64_t width = stencil_.size[2];
    const Range lines = share_of(count_, share, shares_);
    std::vector<Tap> taps;
    for (int64_t index = lines.begin; index < lines.end; ++index) {
      const Line line = line_at(stencil_.size, index * width, (index + 1) * width);
      taps.clear();
      for (int64_t tap = 0; tap < std::ssize(stencil_.taps); ++tap)
        add_tap(taps, line, stencil_.taps[tap], table[tap]);
      const int64_t first =
          output_.index(line.sample, line.start(stencil_.output_stride, stencil_.output_offset));
      body({.taps = taps,
            .out = {output_.rows[first], stencil_.output_stride[2] * output_.rows.pitch},
            .places = width,
            .channels = input_.channels,
            .finish = finish.from(first, 0)});
    }
  }

 private:
  /// Unless the tap lies outside the input for the whole line.
  void add_tap(std::vector<Tap>& taps, const Line& line, const Triple& tap, float* weights) const {
    const auto [z, y, x] = line.start(stencil_.input_stride, tap);
    const int64_t step = stencil_.input_stride[2];
    const int64_t begin = divide_up(std::max<int64_t>(-x, 0), step);
    const int64_t end =
        std::min(line.count, divide_up(std::max<int64_t>(input_.size[2] - x, 0), step));
    if (z < 0 || z >= input_.size[0] || y < 0 || y >= input_.size[1] || begin >= end) return;
    const float* const first = input_.rows[input_.index(line.sample, {z, y, x + begin * step})];
    taps.push_back({{first, step * input_.rows.pitch}, weights, begin, end});
  }

  const Grid& input_;
  const Stencil& stencil_;
  const Grid& output_;
  int64_t count_;
  int64_t shares_;  ///< Found once, since a worker thread may be told of another number of threads.
};

/// Of a narrower tensor without gaps.
Grid in_places_of_floats(const at::Tensor& tensor) {
  Grid grid = shape_of(tensor);
  grid.channels = grid.channels * tensor.element_size() / int64_t{sizeof(float)};
  grid.rows = {static_cast<float*>(tensor.data_ptr()), grid.channels};
  return grid;
}

}  // namespace

void depthwise_convolve(const Grid& input, const Stencil& stencil, const Weights& weights,
                        const Grid& output, const Finish& finish) {
  const int64_t pitch = cache_friendly(input.channels);
  const Buffer room(std::max<int64_t>(weights.depth(), 1) * pitch);
  const Rows table{room.data(), pitch};
  for (int64_t tap = 0; tap < weights.depth(); ++tap) {
    for (int64_t c = 0; c < input.channels; ++c) {
      table[tap][c] = weights.data[weights.taps[tap] + c * weights.output_step] *
                      (weights.scale != nullptr ? weights.scale[c] : 1);
    }
  }
  const TapLines lines(input, stencil, output);
  if (lines.shares() == 0) return;
  for_each_task(lines.shares(),
                [&](int64_t share) { lines.visit(share, table, finish, simd().depthwise); });
}

void depthwise_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                               const Weights& result) {
  const TapLines lines(input, stencil, gradient);
  const int64_t taps = result.depth();
  const int64_t pitch = cache_friendly(input.channels);
  const Buffer room = Buffer::zeros(lines.shares() * taps * pitch);
  const Rows sums{room.data(), pitch};
  for_each_task(lines.shares(), [&](int64_t share) {
    lines.visit(share, sums.from(share * taps), {}, simd().add_depthwise_gradient);
  });
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t share = 1; share < lines.shares(); ++share) {
      std::transform(sums[tap], sums[tap] + input.channels, sums[share * taps + tap], sums[tap],
                     std::plus());
    }
    for (int64_t c = 0; c < input.channels; ++c)
      result.data[result.taps[tap] + c * result.output_step] = sums[tap][c];
  }
}

void max_pool(const at::Tensor& input, const Stencil& stencil, const Encoded& output) {
  RECORD_FUNCTION("toolkit::max_pool", {});
  const bool is_float = output.encoding.is_float();
  const at::Tensor source = is_float ? with_channels_last(input) : without_gaps(input);
  const Grid from = is_float ? grid_of(source) : in_places_of_floats(source);
  const Grid to = is_float ? grid_of(output.tensor) : in_places_of_floats(output.tensor);
  const TapLines lines(from, stencil, to);
  const auto pool = simd().max_pool.at(static_cast<size_t>(output.encoding.arithmetic));
  for_each_task(lines.shares(), [&](int64_t share) { lines.visit(share, {}, {}, pool); });
}

}  // namespace toolkit::kernels
