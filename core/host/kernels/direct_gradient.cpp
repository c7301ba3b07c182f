#include "host/kernels/direct.hpp"

namespace toolkit::kernels {
namespace {

// Sized so that a piece of the sum and its two sides share the second-level cache.
constexpr int64_t kGradientPixels = 64;
constexpr int64_t kGradientInputs = 512;
constexpr int64_t kGradientOutputs = 256;
/// Up to this many weights, each thread sums a gradient of its own over its share of the pixels.
constexpr int64_t kPrivateWeights = 1 << 17;

/// Writes one piece's columns of `sum`, for some outputs, summed over some pixels.
void sum_gradient(const Patches& piece, const Grid& gradient, Range outputs, Range pixels, Rows sum,
                  bool paired) {
  const Range inputs = piece.columns();
  const int64_t step = even_piece(pixels.size(), kGradientPixels * (paired ? 2 : 1));
  const Buffer patch_room = Buffer::zeros(step * cache_friendly(inputs.size()));
  const Buffer gradient_room(step * cache_friendly(outputs.size()));
  const Rows patches{patch_room.data(), cache_friendly(inputs.size())};
  const Rows gradients{gradient_room.data(), cache_friendly(outputs.size())};
  for (int64_t first = pixels.begin; first < pixels.end; first += step) {
    const int64_t count = std::min(step, pixels.end - first);
    piece.gather({first, first + count}, patches);
    const ConstRows given = gradient.rows.from(first, outputs.begin).read_only();
    if (paired) {
      simd().pair_rows(patches.read_only(), patches, count, inputs.size(), 1);
      simd().pair_rows(given, gradients, count, outputs.size(), 1);
    } else {
      simd().copy(given, gradients, count, outputs.size());
    }
    for (int64_t index = 0; index < panel_count(inputs.size()); ++index) {
      const Panel panel = panel_of(inputs.size(), index);
      multiplier(paired)({.left = {gradients.data, 1},
                          .left_step = gradients.pitch,
                          .right = patches.from(0, panel.first).read_only(),
                          .out = sum.from(outputs.begin, inputs.begin + panel.first),
                          .rows = outputs.size(),
                          .depth = steps_of(count, paired),
                          .columns = panel.columns,
                          .accumulate = first > pixels.begin});
    }
  }
}

}  // namespace

void direct_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                            float* result, bool paired) {
  const int64_t depth = std::ssize(stencil.taps) * input.channels;
  const int64_t weights = depth * gradient.channels;
  const bool small = weights <= kPrivateWeights;
  const int64_t parts = small ? std::min(thread_count(), gradient.pixels()) : 1;
  const std::vector<Patches> pieces =
      Patches::cut(input, stencil, round_up(even_piece(depth, kGradientInputs), simd().panel));
  int64_t bands = divide_up(gradient.channels, kGradientOutputs);
  while (!small && bands * std::ssize(pieces) % thread_count() != 0) ++bands;

  const Buffer others((parts - 1) * weights);
  for_each_task(std::ssize(pieces) * bands * parts, [&](int64_t task) {
    const int64_t part = task % parts;
    sum_gradient(pieces[task / parts / bands], gradient,
                 share_of(gradient.channels, task / parts % bands, bands),
                 share_of(gradient.pixels(), part, parts),
                 {part == 0 ? result : others.data() + (part - 1) * weights, depth}, paired);
  });
  for (int64_t part = 1; part < parts; ++part) {
    std::transform(result, result + weights, others.data() + (part - 1) * weights, result,
                   std::plus());
  }
}

}  // namespace toolkit::kernels
