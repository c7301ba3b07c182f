#include "host/kernels/winograd.hpp"

#include <utility>

#include "host/kernels/tune.hpp"

namespace toolkit::kernels {
namespace {

constexpr int64_t kTaps = 9;

/// Asks for a tile's pixels ahead of their use; the processor cannot foresee them.
void fetch_tile(ConstRows pixels, const Tile& tile, int64_t channels) {
  for (int y = tile.top; y < tile.bottom; ++y) {
    for (int x = tile.left; x < tile.right; ++x) {
      const float* pixel = pixels[tile.origin + y * tile.width + x];
      for (int64_t at = 0; at < channels; at += 16) __builtin_prefetch(pixel + at, 0, 2);
    }
  }
}

/// A matrix for each of the 36 points.
class Points {
 public:
  Points(int64_t rows, int64_t pitch)
      : stride_(cache_friendly(rows * pitch)), data_(kPoints * stride_) {}

  float* matrix(int64_t point) const { return data_.data() + point * stride_; }
  /// The same place in every matrix.
  Rows across(int64_t offset) const { return {data_.data() + offset, stride_}; }
  std::span<const float> after(int64_t point, int64_t length) const {
    return {matrix((point + 1) % kPoints), static_cast<size_t>(length)};
  }

 private:
  int64_t stride_;
  Buffer data_;
};

}  // namespace

/// The transformed inputs of some slots.
class Block {
 public:
  Block(const Grid& input, const Tiling& tiling, int64_t capacity)
      : input_(input),
        tiling_(tiling),
        pitch_(tiling.layers() > 1 ? input.channels : cache_friendly(input.channels)),
        points_(capacity + tiling.layers() - 1, pitch_) {}

  /// Shares the work among `threads`.
  void load(Range slots, int64_t threads) {
    slots_ = slots;
    const int64_t rows = slots.size() + tiling_.layers() - 1;
    if (threads == 1) return transform({0, rows});
    for_each_task(threads, [&](int64_t task) { transform(share_of(rows, task, threads)); });
  }

  int64_t size() const { return slots_.size(); }
  Tile output(int64_t row) const { return tiling_.output(slots_.begin + row); }
  ConstRows rows(int64_t point) const { return {points_.matrix(point), pitch_}; }
  std::span<const float> after(int64_t point) const {
    return points_.after(point, size() * pitch_);
  }

 private:
  void transform(Range rows) const {
    Tile tile = tiling_.input(slots_.begin + rows.begin);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Tile next = tiling_.input(slots_.begin + row + 1);
      if (T(0, 1)) fetch_tile(input_.rows.read_only(), next, input_.channels);
      simd().input_to_points(input_.rows.read_only(), tile, input_.channels,
                             points_.across(row * pitch_));
      tile = next;
    }
  }

  const Grid& input_;
  const Tiling& tiling_;
  int64_t pitch_;
  Points points_;
  Range slots_{};
};

Tiling::Tiling(int64_t batch, const Triple& input, const Triple& output, const Triple& padding,
               int64_t layers)
    : batch_(batch),
      input_(input),
      output_(output),
      padding_(padding),
      layers_(layers),
      down_(divide_up(output[1], kTileOut)),
      across_(divide_up(output[2], kTileOut)),
      // The padding before one tile's slices is also the padding after the previous tile's.
      period_(std::max(output[0], input[0] + padding[0])) {}

Tile Tiling::tile(int64_t slot, const Triple& size, const Triple& padding, int side) const {
  // Division is much quicker on 32 bits.
  auto rest = static_cast<uint32_t>(slot);
  const auto next_digit = [&rest](uint32_t base) -> int64_t {
    return std::exchange(rest, rest / base) % base;
  };
  const int64_t z = next_digit(period_) - padding[0];
  const int64_t x = next_digit(across_) * kTileOut - padding[2];
  const int64_t y = next_digit(down_) * kTileOut - padding[1];
  const int64_t sample = rest;
  if (sample >= batch_ || z < 0 || z >= size[0]) return {};
  const auto within = [side](int64_t at) {
    return static_cast<int>(std::clamp<int64_t>(at, 0, side));
  };
  return {.origin = ((sample * size[0] + z) * size[1] + y) * size[2] + x,
          .width = size[2],
          .top = within(-y),
          .bottom = within(size[1] - y),
          .left = within(-x),
          .right = within(size[2] - x)};
}

struct WinogradFilter::Room {
  Points results;
  Points weights;
};

WinogradFilter::WinogradFilter(const Weights& weights, const Tiling& tiling, bool for_many_calls)
    : depth_(tiling.layers() * weights.inputs),
      transformed_(for_many_calls || tiling.slots() > T(1, 128) ||
                   panel_count(weights.outputs) < thread_count()),
      step_(even_piece(depth_, transformed_ ? T(2, 512) : T(3, 64))),
      filter_(weights) {
  if (!transformed_) return;
  // One panel's pieces follow each other in the order of their use.
  Filter points(kPoints * depth_, weights.outputs);
  for_each_task(panel_count(weights.outputs), [&](int64_t index) {
    const Panel panel = panel_of(weights.outputs, index);
    for (int64_t first = 0; first < depth_; first += step_) {
      const int64_t length = std::min(step_, depth_ - first) * panel.pitch;
      simd().filter_to_points({filter_.rows(panel)[first], depth_ * panel.pitch}, length,
                              {points.rows(panel)[kPoints * first], length});
    }
  });
  filter_ = std::move(points);
}

void WinogradFilter::convolve_panel(const Block& block, const Panel& panel, const Room& room,
                                    const Grid& output, const Finish& finish) const {
  for (int64_t first = 0; first < depth_; first += step_) {
    const int64_t depth = std::min(step_, depth_ - first);
    const int64_t length = depth * panel.pitch;
    const ConstRows taps{filter_.rows(panel)[first], depth_ * panel.pitch};
    if (!transformed_) simd().filter_to_points(taps, length, room.weights.across(0));
    const Rows weights =
        transformed_ ? Rows{filter_.rows(panel)[kPoints * first], length} : room.weights.across(0);
    for (int64_t point = 0; point < kPoints; ++point) {
      const float* next = transformed_ ? weights[point + 1] : taps[point / 4] + length;
      simd().multiply({.left = block.rows(point).from(0, first),
                       .right = {weights[point], panel.pitch},
                       .out = {room.results.matrix(point), panel.pitch},
                       .rows = block.size(),
                       .depth = depth,
                       .columns = panel.pitch,
                       .accumulate = first > 0,
                       .ahead = {filter_.stretch(next, length),
                                 transformed_ ? block.after(point) : std::span<const float>()}});
    }
  }
  const Rows pixels = output.rows.from(0, panel.first);
  const Finish panel_finish = finish.from(0, panel.first);
  Tile tile = block.output(0);
  for (int64_t row = 0; row < block.size(); ++row) {
    const Tile next = block.output(row + 1);
    if (T(4, 1)) fetch_tile(pixels.read_only(), next, panel.columns);
    if (finish.addend.data != nullptr) fetch_tile(panel_finish.addend, next, panel.columns);
    simd().points_to_output(room.results.across(row * panel.pitch).read_only(), tile, panel.columns,
                            pixels, panel_finish);
    tile = next;
  }
}

void WinogradFilter::convolve(const Grid& input, const Tiling& tiling, const Grid& output,
                              const Finish& finish) const {
  const int64_t slots = tiling.slots();
  const int64_t threads = thread_count();
  const int64_t panels = panel_count(output.channels);
  const int64_t pitch = panel_of(output.channels, 0).pitch;
  const auto room_for = [&](int64_t rows) {
    return Room{{rows, pitch}, {transformed_ ? 0 : step_, pitch}};
  };

  // With few slots the threads share out the weights, so that each is read only once.
  if (!transformed_ || (slots <= T(5, 64) && panels >= threads)) {
    Block block(input, tiling, slots);
    block.load({0, slots}, threads);
    share_out(panels, [&](Tasks& tasks) {
      const Room room = room_for(slots);
      while (const auto task = tasks.take())
        convolve_panel(block, panel_of(output.channels, *task), room, output, finish);
    });
    return;
  }

  // Small weights stay in the cache beside a small block. Large ones are read anew for each block.
  const int64_t capacity = depth_ * output.channels <= T(6, 4096) ? T(7, 18) : T(8, 54);
  const int64_t blocks = std::min(slots, round_up(divide_up(slots, capacity), threads));
  share_out(blocks, [&](Tasks& tasks) {
    Block block(input, tiling, capacity);
    const Room room = room_for(capacity);
    while (const auto task = tasks.take()) {
      block.load(share_of(slots, *task, blocks), 1);
      for (int64_t index = 0; index < panels; ++index)
        convolve_panel(block, panel_of(output.channels, index), room, output, finish);
    }
  });
}

namespace {

/// The transformed gradient of one panel's weights.
class PanelGradient {
 public:
  PanelGradient(int64_t depth, int64_t pitch) : depth_(depth), sums_(depth, pitch) {}

  /// `room` takes the block's transformed gradients.
  void add(const Block& block, const Grid& gradient, const Panel& panel, const Points& room) {
    const ConstRows pixels = gradient.rows.from(0, panel.first).read_only();
    Tile tile = block.output(0);
    for (int64_t row = 0; row < block.size(); ++row) {
      const Tile next = block.output(row + 1);
      if (T(0, 1)) fetch_tile(pixels, next, panel.columns);
      const Rows points = room.across(row * panel.pitch);
      for (int64_t point = 0; panel.columns < panel.pitch && point < kPoints; ++point)
        std::fill(points[point] + panel.columns, points[point] + panel.pitch, 0.0F);
      simd().gradient_to_points(pixels, tile, panel.columns, points);
      tile = next;
    }
    for (int64_t point = 0; point < kPoints; ++point) {
      const ConstRows inputs = block.rows(point);
      simd().multiply(
          {.left = {inputs.data, 1},
           .left_step = inputs.pitch,
           .right = {room.matrix(point), panel.pitch},
           .out = {sums_.matrix(point), panel.pitch},
           .rows = depth_,
           .depth = block.size(),
           .columns = panel.pitch,
           .accumulate = begun_,
           .ahead = {room.after(point, block.size() * panel.pitch), block.after(point)}});
    }
    begun_ = true;
  }

  /// Adds what has been summed to `filter`, or with `fresh` writes it there, and starts again.
  void move_to(const Filter& filter, const Panel& panel, bool fresh) {
    const int64_t length = depth_ * panel.pitch;
    float* const taps = filter.rows(panel).data;
    if (fresh) std::fill_n(taps, kTaps * length, 0.0F);
    simd().add_points_to_filter(sums_.across(0).read_only(), length, {taps, length});
    begun_ = false;
  }

 private:
  int64_t depth_;
  Points sums_;
  bool begun_ = false;
};

/// For small weights: each thread sums all of them over its share of the slots.
Filter sum_over_slots(const Grid& input, const Tiling& tiling, const Grid& gradient, Range slots) {
  const int64_t depth = tiling.layers() * input.channels;
  const int64_t panels = panel_count(gradient.channels);
  const int64_t step =
      even_piece(slots.size(), depth * gradient.channels <= T(6, 4096) ? T(9, 32) : T(10, 64));
  Block block(input, tiling, step);
  const Points room(step, panel_of(gradient.channels, 0).pitch);
  std::vector<PanelGradient> sums;
  sums.reserve(panels);
  for (int64_t index = 0; index < panels; ++index)
    sums.emplace_back(depth, panel_of(gradient.channels, index).pitch);
  for (int64_t first = slots.begin; first < slots.end; first += step) {
    block.load({first, std::min(first + step, slots.end)}, 1);
    for (int64_t index = 0; index < panels; ++index)
      sums[index].add(block, gradient, panel_of(gradient.channels, index), room);
  }
  Filter filter(kTaps * depth, gradient.channels);
  for (int64_t index = 0; index < panels; ++index)
    sums[index].move_to(filter, panel_of(gradient.channels, index), true);
  return filter;
}

/// For large weights: the threads share a large block, and each sums some panels.
Filter sum_by_panels(const Grid& input, const Tiling& tiling, const Grid& gradient) {
  const int64_t depth = tiling.layers() * input.channels;
  const int64_t pitch = panel_of(gradient.channels, 0).pitch;
  const int64_t step = even_piece(tiling.slots(), T(11, 400));
  Block block(input, tiling, step);
  Filter filter(kTaps * depth, gradient.channels);
  for (int64_t first = 0; first < tiling.slots(); first += step) {
    block.load({first, std::min(first + step, tiling.slots())}, thread_count());
    share_out(panel_count(gradient.channels), [&](Tasks& tasks) {
      const Points room(step, pitch);
      PanelGradient sum(depth, pitch);
      while (const auto task = tasks.take()) {
        const Panel panel = panel_of(gradient.channels, *task);
        sum.add(block, gradient, panel, room);
        sum.move_to(filter, panel, first == 0);
      }
    });
  }
  return filter;
}

}  // namespace

void winograd_weight_gradient(const Grid& input, const Tiling& tiling, const Grid& gradient,
                              const Weights& result) {
  const int64_t weights = tiling.layers() * input.channels * gradient.channels;
  const bool by_panels = panel_count(gradient.channels) >= thread_count() &&
                         (weights > T(12, 32768) || tiling.slots() <= T(13, 128));
  const int64_t parts = by_panels ? 1 : std::min(thread_count(), tiling.slots());
  std::vector<Filter> sums(parts);
  if (by_panels) {
    sums.front() = sum_by_panels(input, tiling, gradient);
  } else {
    for_each_task(parts, [&](int64_t part) {
      sums[part] = sum_over_slots(input, tiling, gradient, share_of(tiling.slots(), part, parts));
    });
  }
  unpack_sum(sums, result);
}

}  // namespace toolkit::kernels
