#include "host/kernels/direct.hpp"

#include "host/kernels/implicit.hpp"

namespace toolkit::kernels {
namespace {

// Sized so that a chunk of inputs and a panel of weights share the second-level cache.
constexpr int64_t kChunkPixels = 120;
constexpr int64_t kChunkDepth = 512;
/// Up to this many places are one chunk, and the threads share out the weights instead. Each weight
/// is then read once, and can be packed just before its use.
constexpr int64_t kFewPixels = 200;
constexpr int64_t kFewDepth = 256;
constexpr int64_t kFewWeights = 1 << 13;

/// Of the piece of the depth that one Product sums.
int64_t step_for(const Weights& weights, int64_t most) {
  return std::min(round_up(even_piece(std::max<int64_t>(weights.depth(), 1), most), 16),
                  std::max<int64_t>(weights.depth(), 1));
}

class DirectConvolution {
 public:
  DirectConvolution(const Grid& input, const Stencil& stencil, const Weights& weights,
                    const Filter* kept, const Grid& output, const Finish& finish, bool paired)
      : input_(input),
        stencil_(stencil),
        weights_(weights),
        filter_(kept),
        output_(output),
        finish_(finish),
        paired_(paired) {}

  void run() {
    const int64_t places = input_.batch * stencil_.size[0] * stencil_.size[1] * stencil_.size[2];
    if (places == 0) return;
    const int64_t panels = panel_count(output_.channels);
    const int64_t threads = thread_count();
    const bool few = places <= kFewPixels && places < 2 * output_.channels && panels >= threads;
    const int64_t step = step_for(weights_, few && !is_balanced() ? kFewDepth : kChunkDepth);
    const std::vector<Patches> pieces = Patches::cut(input_, stencil_, step);
    if (filter_ == nullptr && !few) filter_ = &packed_.emplace(weights_);
    const bool in_place = pieces[0].lie_in_place() && stencil_.size == output_.size;
    const bool has_quicker_way = is_balanced() || (paired_ && panels > 1);
    if (!few && !in_place && !has_quicker_way && suits_implicit_convolution(stencil_, weights_))
      return implicit_convolve(input_, stencil_, *filter_, output_, finish_);
    if (paired_ && packed_) packed_->pair(pieces_of(weights_.depth(), step));

    // With few weights, a chunk has more pixels, so that it is worth a task.
    const int64_t pixels =
        kChunkPixels * std::clamp<int64_t>(kFewWeights / (step * output_.channels), 1, 8);
    const int64_t chunks = few ? 1 : std::min(places, round_up(divide_up(places, pixels), threads));
    multiply_all(pieces, places, chunks, few ? threads : 1);
  }

 private:
  struct Room {
    Buffer patches, weights;
    std::vector<Balance> balances;
    Buffer pairs;
  };

  bool is_balanced() const { return filter_ != nullptr && filter_->is_balanced(); }

  /// A task is one of the places' `chunks`, and one of the panels' `groups`.
  void multiply_all(const std::vector<Patches>& pieces, int64_t places, int64_t chunks,
                    int64_t groups) const {
    const int64_t rows = divide_up(places, chunks);
    const int64_t panels = panel_count(output_.channels);
    const int64_t step = pieces[0].columns().size();
    const bool scattered = stencil_.size != output_.size;
    share_out(chunks * groups, [&](Tasks& tasks) {
      Room room{Buffer(rows * cache_friendly(step)),
                Buffer(filter_ == nullptr ? step * simd().panel : 0),
                std::vector<Balance>(is_balanced() ? rows : 0),
                Buffer(paired_ ? rows * cache_friendly(step) : 0)};
      const Buffer results(scattered ? rows * output_.channels : 0);
      while (const auto task = tasks.take()) {
        const Range chunk = share_of(places, *task / groups, chunks);
        const Range group = share_of(panels, *task % groups, groups);
        const Rows out = scattered ? Rows{results.data(), output_.channels}  //
                                   : output_.rows.from(chunk.begin);
        for (int64_t piece = 0; piece < std::ssize(pieces); ++piece)
          multiply(pieces[piece], piece, chunk, group, room, out);
        if (scattered) scatter(out.read_only(), chunk, group);
      }
    });
  }

  ConstRows left_side(const Patches& piece, Range chunk, Room& room) const {
    const Range depth = piece.columns();
    const Rows own{room.patches.data(), cache_friendly(depth.size())};
    const Rows found = piece.lie_in_place() ? input_.rows.from(chunk.begin, depth.begin) : own;
    if (!piece.lie_in_place()) piece.gather(chunk, own);
    if (paired_) {
      const Rows pairs{room.pairs.data(), cache_friendly(divide_up(depth.size(), 2))};
      simd().pair_columns(found.read_only(), pairs, chunk.size(), depth.size());
      return pairs.read_only();
    }
    if (!is_balanced()) return found.read_only();
    simd().balance_rows(found.read_only(), own, chunk.size(), depth.size(), room.balances.data());
    return own.read_only();
  }

  void multiply(const Patches& piece, int64_t number, Range chunk, Range group, Room& room,
                Rows out) const {
    const Range depth = piece.columns();
    const ConstRows left = left_side(piece, chunk, room);
    const bool last = depth.end == weights_.depth();
    // The addend comes first, since it may lie where the output does.
    Finish finish = last ? finish_ : Finish{};
    finish.addend = depth.begin == 0 ? finish_.addend : ConstRows{};
    for (int64_t index = group.begin; index < group.end; ++index) {
      const Panel panel = panel_of(output_.channels, index);
      Product product{.left = left,
                      .right = {room.weights.data(), panel.pitch},
                      .out = out.from(0, panel.first),
                      .rows = chunk.size(),
                      .depth = steps_of(depth.size(), paired_),
                      .columns = panel.columns,
                      .accumulate = depth.begin > 0,
                      .finish = finish.from(chunk.begin, panel.first)};
      if (filter_ == nullptr) {
        pack(weights_, panel, depth, room.weights.data());
        if (paired_)
          simd().pair_rows(product.right, {room.weights.data(), panel.pitch}, depth.size(),
                           panel.pitch, 1);
      } else {
        product.right.data = filter_->rows(panel)[depth.begin];
        product.of_rows = room.balances.data();
        product.of_columns = filter_->balances(panel, number).read_only();
        product.ahead[0] = inputs_after(piece, chunk, index - group.begin, group.size());
        product.ahead[1] = index + 1 < group.end
                               ? weights_at(index + 1, depth.begin, product.depth)
                               : weights_at(group.begin, last ? 0 : depth.end, product.depth);
      }
      multiplier(paired_)(product);
    }
  }

  /// One product's share of the next chunk's inputs, which this thread is likely to take.
  std::span<const float> inputs_after(const Patches& piece, Range chunk, int64_t panel,
                                      int64_t panels) const {
    if (!piece.lie_in_place() || input_.rows.pitch > 2 * input_.channels) return {};
    const int64_t all = std::min(chunk.size(), input_.pixels() - chunk.end) * input_.rows.pitch;
    const int64_t first = all * piece.columns().begin / input_.channels;
    const Range share = share_of(all * piece.columns().size() / input_.channels, panel, panels);
    return {input_.rows[chunk.end] + first + share.begin, static_cast<size_t>(share.size())};
  }

  std::span<const float> weights_at(int64_t index, int64_t row, int64_t rows) const {
    const Panel panel = panel_of(output_.channels, index);
    return filter_->stretch(filter_->rows(panel)[row], rows * panel.pitch);
  }

  void scatter(ConstRows results, Range chunk, Range group) const {
    const int64_t first = group.begin * simd().panel;
    const int64_t columns = std::min(group.end * simd().panel, output_.channels) - first;
    for (int64_t place = chunk.begin; place < chunk.end;) {
      const Line line = line_at(stencil_.size, place, chunk.end);
      const Triple start = line.start(stencil_.output_stride, stencil_.output_offset);
      simd().copy(results.from(place - chunk.begin, first),
                  {output_.rows[output_.index(line.sample, start)] + first,
                   stencil_.output_stride[2] * output_.rows.pitch},
                  line.count, columns);
      place += line.count;
    }
  }

  const Grid& input_;
  const Stencil& stencil_;
  const Weights& weights_;
  const Filter* filter_;
  const Grid& output_;
  const Finish& finish_;
  bool paired_;
  std::optional<Filter> packed_;
};

}  // namespace

Filter kept_filter(const Weights& weights) {
  Filter filter(weights);
  filter.balance(pieces_of(weights.depth(), step_for(weights, kChunkDepth)));
  return filter;
}

void direct_convolve(const Grid& input, const Stencil& stencil, const Weights& weights,
                     const Filter* kept, const Grid& output, const Finish& finish, bool paired) {
  DirectConvolution(input, stencil, weights, kept, output, finish, paired).run();
}

}  // namespace toolkit::kernels
