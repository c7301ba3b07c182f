#include "host/kernels/winograd.hpp"

#include <utility>

namespace toolkit::kernels {
namespace {

constexpr int64_t kTaps = 9;
/// Rows of weights that are packed and transformed at a time, within the cache.
constexpr int64_t kMovedRows = 64;
/// The most rows of weights in one product, where they were transformed beforehand.
constexpr int64_t kKeptDepth = 512;
// The slots of a block that stays in one core's second-level cache.
constexpr int64_t kBlockSlots = 36;
constexpr int64_t kGradientSlots = 48;
/// The slots of a block that all threads read, from the third-level cache.
constexpr int64_t kSharedSlots = 400;
/// Up to this many slots, moving the weights costs more than moving the inputs.
constexpr int64_t kFewSlots = 128;
/// Up to this many, reading transformed weights costs as much as transforming packed ones.
constexpr int64_t kFewKeptSlots = 40;
/// Up to this many weights at each point, each thread sums a gradient of its own.
constexpr int64_t kPrivatePoints = 1 << 15;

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
      fetch_tile(input_.rows.read_only(), next, input_.channels);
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

struct WinogradFilter::Room {
  Points results;
  Points weights;
  Buffer taps;
};

bool WinogradFilter::is_transformed_once(int64_t outputs, const Tiling& tiling,
                                         bool for_many_calls) {
  return tiling.slots() > (for_many_calls ? kFewKeptSlots : kFewSlots) ||
         panel_count(outputs) < thread_count();
}

WinogradFilter::WinogradFilter(const Weights& weights, const Tiling& tiling, bool for_many_calls)
    : weights_(weights),
      depth_(tiling.layers() * weights.inputs),
      transformed_(is_transformed_once(weights.outputs, tiling, for_many_calls)),
      step_(even_piece(depth_, transformed_ ? kKeptDepth : kMovedRows)),
      points_(transformed_ ? kPoints * depth_ : 0, weights.outputs) {
  if (!transformed_ && for_many_calls) taps_.emplace(weights);
  if (!transformed_) return;
  // One panel's pieces follow each other in the order of their use.
  share_out(panel_count(weights.outputs), [&](Tasks& tasks) {
    const Buffer room(kTaps * kMovedRows * simd().panel);
    while (const auto task = tasks.take()) {
      const Panel panel = panel_of(weights.outputs, *task);
      for (int64_t first = 0; first < depth_; first += step_) {
        const Range rows{first, std::min(first + step_, depth_)};
        transform(panel, rows, room,
                  {points_.rows(panel)[kPoints * first], rows.size() * panel.pitch});
      }
    }
  });
}

void WinogradFilter::transform(const Panel& panel, Range rows, const Buffer& room,
                               Rows points) const {
  if (taps_) {
    return simd().filter_to_points({taps_->rows(panel)[rows.begin], depth_ * panel.pitch},
                                   rows.size() * panel.pitch, points);
  }
  for (int64_t first = rows.begin; first < rows.end; first += kMovedRows) {
    const int64_t count = std::min(kMovedRows, rows.end - first);
    const Rows taps{room.data(), count * panel.pitch};
    for (int64_t tap = 0; tap < kTaps; ++tap)
      pack(weights_, panel, {tap * depth_ + first, tap * depth_ + first + count}, taps[tap]);
    simd().filter_to_points(taps.read_only(), taps.pitch,
                            points.from(0, (first - rows.begin) * panel.pitch));
  }
}

void WinogradFilter::convolve_panel(const Block& block, const Panel& panel, const Room& room,
                                    const Grid& output, const Finish& finish) const {
  for (int64_t first = 0; first < depth_; first += step_) {
    const int64_t depth = std::min(step_, depth_ - first);
    const Rows weights = transformed_
                             ? Rows{points_.rows(panel)[kPoints * first], depth * panel.pitch}
                             : room.weights.across(0);
    if (!transformed_) transform(panel, {first, first + depth}, room.taps, weights);
    for (int64_t point = 0; point < kPoints; ++point) {
      Product product{.left = block.rows(point).from(0, first),
                      .right = {weights[point], panel.pitch},
                      .out = {room.results.matrix(point), panel.pitch},
                      .rows = block.size(),
                      .depth = depth,
                      .columns = panel.pitch,
                      .accumulate = first > 0};
      if (transformed_) {
        product.ahead = {points_.stretch(weights[point + 1], weights.pitch), block.after(point)};
      } else if (taps_) {
        // Four products fetch each of the next taps.
        const int64_t row = point / 4 * depth_ + first + depth + point % 4 * depth / 4;
        product.ahead[0] = taps_->stretch(taps_->rows(panel)[std::min(row, kTaps * depth_)],
                                          depth * panel.pitch / 4);
      } else {
        product.ahead[0] = room.weights.after(point, depth * panel.pitch);
      }
      simd().multiply(product);
    }
  }
  const Rows pixels = output.rows.from(0, panel.first);
  const Finish panel_finish = finish.from(0, panel.first);
  Tile tile = block.output(0);
  for (int64_t row = 0; row < block.size(); ++row) {
    const Tile next = block.output(row + 1);
    fetch_tile(pixels.read_only(), next, panel.columns);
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
    return Room{{rows, pitch},
                {transformed_ ? 0 : step_, pitch},
                Buffer(transformed_ ? 0 : kTaps * kMovedRows * pitch)};
  };

  // With few slots the threads share out the weights, so that each is read only once.
  if (!transformed_ || (slots <= 2 * kBlockSlots && panels >= threads)) {
    Block block(input, tiling, slots);
    block.load({0, slots}, threads);
    share_out(panels, [&](Tasks& tasks) {
      const Room room = room_for(slots);
      while (const auto task = tasks.take())
        convolve_panel(block, panel_of(output.channels, *task), room, output, finish);
    });
    return;
  }

  const int64_t blocks = std::min(slots, round_up(divide_up(slots, kBlockSlots), threads));
  share_out(blocks, [&](Tasks& tasks) {
    Block block(input, tiling, kBlockSlots);
    const Room room = room_for(kBlockSlots);
    while (const auto task = tasks.take()) {
      block.load(share_of(slots, *task, blocks), 1);
      for (int64_t index = 0; index < panels; ++index)
        convolve_panel(block, panel_of(output.channels, index), room, output, finish);
    }
  });
}

namespace {

/// The transformed gradient of some rows of one panel's weights.
class PanelGradient {
 public:
  PanelGradient(const Panel& panel, Range rows)
      : panel_(panel), rows_(rows), sums_(rows.size(), panel.pitch) {}

  /// `room` takes the block's transformed gradients.
  void add(const Block& block, const Grid& gradient, const Points& room) {
    const ConstRows pixels = gradient.rows.from(0, panel_.first).read_only();
    Tile tile = block.output(0);
    for (int64_t row = 0; row < block.size(); ++row) {
      const Tile next = block.output(row + 1);
      fetch_tile(pixels, next, panel_.columns);
      const Rows points = room.across(row * panel_.pitch);
      for (int64_t point = 0; panel_.columns < panel_.pitch && point < kPoints; ++point)
        std::fill(points[point] + panel_.columns, points[point] + panel_.pitch, 0.0F);
      simd().gradient_to_points(pixels, tile, panel_.columns, points);
      tile = next;
    }
    for (int64_t point = 0; point < kPoints; ++point) {
      const ConstRows inputs = block.rows(point).from(0, rows_.begin);
      simd().multiply(
          {.left = {inputs.data, 1},
           .left_step = inputs.pitch,
           .right = {room.matrix(point), panel_.pitch},
           .out = {sums_.matrix(point), panel_.pitch},
           .rows = rows_.size(),
           .depth = block.size(),
           .columns = panel_.pitch,
           .accumulate = begun_,
           .ahead = {room.after(point, block.size() * panel_.pitch), block.after(point)}});
    }
    begun_ = true;
  }

  void add(const PanelGradient& other) const {
    for (int64_t point = 0; point < kPoints; ++point) {
      float* const sum = sums_.matrix(point);
      std::transform(sum, sum + rows_.size() * panel_.pitch, other.sums_.matrix(point), sum,
                     std::plus());
    }
  }

  void write(const Weights& result) const {
    const Buffer room(kTaps * kMovedRows * panel_.pitch);
    for (int64_t first = 0; first < rows_.size(); first += kMovedRows) {
      const int64_t count = std::min(kMovedRows, rows_.size() - first);
      const Rows taps{room.data(), count * panel_.pitch};
      simd().points_to_filter(sums_.across(first * panel_.pitch).read_only(), taps.pitch, taps);
      for (int64_t tap = 0; tap < kTaps; ++tap) {
        const int64_t row = tap * result.depth() / kTaps + rows_.begin + first;
        unpack(taps[tap], panel_, {row, row + count}, result);
      }
    }
  }

 private:
  Panel panel_;
  Range rows_;
  Points sums_;
  bool begun_ = false;
};

/// For small weights: each thread sums all of them over its share of the slots.
void sum_by_slots(const Grid& input, const Tiling& tiling, const Grid& gradient,
                  const Weights& result) {
  const int64_t depth = tiling.layers() * input.channels;
  const int64_t panels = panel_count(gradient.channels);
  std::vector<std::vector<PanelGradient>> parts(std::min(thread_count(), tiling.slots()));
  for_each_task(std::ssize(parts), [&](int64_t part) {
    const Range slots = share_of(tiling.slots(), part, std::ssize(parts));
    const int64_t step = even_piece(slots.size(), kGradientSlots);
    Block block(input, tiling, step);
    const Points room(step, panel_of(gradient.channels, 0).pitch);
    parts[part].reserve(panels);
    for (int64_t index = 0; index < panels; ++index)
      parts[part].emplace_back(panel_of(gradient.channels, index), Range{0, depth});
    for (int64_t first = slots.begin; first < slots.end; first += step) {
      block.load({first, std::min(first + step, slots.end)}, 1);
      for (PanelGradient& sum : parts[part]) sum.add(block, gradient, room);
    }
  });
  for_each_task(panels, [&](int64_t index) {
    for (const auto& part : std::span(parts).subspan(1)) parts[0][index].add(part[index]);
    parts[0][index].write(result);
  });
}

/// For large weights: the threads share a large block, and each sums a part of the weights.
void sum_by_panels(const Grid& input, const Tiling& tiling, const Grid& gradient,
                   const Weights& result) {
  const int64_t depth = tiling.layers() * input.channels;
  const int64_t pitch = panel_of(gradient.channels, 0).pitch;
  const int64_t step = even_piece(tiling.slots(), kSharedSlots);
  const int64_t panels = panel_count(gradient.channels);
  const int64_t bands = std::min(divide_up(thread_count(), panels), depth);
  std::vector<std::unique_ptr<PanelGradient>> sums(panels * bands);
  Block block(input, tiling, step);
  for (int64_t first = 0; first < tiling.slots(); first += step) {
    block.load({first, std::min(first + step, tiling.slots())}, thread_count());
    share_out(std::ssize(sums), [&](Tasks& tasks) {
      const Points room(step, pitch);
      while (const auto task = tasks.take()) {
        std::unique_ptr<PanelGradient>& sum = sums[*task];
        if (!sum) {
          sum = std::make_unique<PanelGradient>(panel_of(gradient.channels, *task / bands),
                                                share_of(depth, *task % bands, bands));
        }
        sum->add(block, gradient, room);
        if (first + step >= tiling.slots()) std::exchange(sum, nullptr)->write(result);
      }
    });
  }
}

}  // namespace

void winograd_weight_gradient(const Grid& input, const Tiling& tiling, const Grid& gradient,
                              const Weights& result) {
  const int64_t weights = tiling.layers() * input.channels * gradient.channels;
  const bool by_panels =
      weights > kPrivatePoints ||
      (tiling.slots() <= kFewSlots && panel_count(gradient.channels) >= thread_count());
  (by_panels ? sum_by_panels : sum_by_slots)(input, tiling, gradient, result);
}

}  // namespace toolkit::kernels
