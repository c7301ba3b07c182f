#include "host/kernels/direct.hpp"

#include <cstring>

namespace toolkit::kernels {
namespace {

// Sized so that a chunk of inputs and a panel of weights share the second-level cache.
constexpr int64_t kChunkPixels = 96;
constexpr int64_t kChunkDepth = 512;
constexpr int64_t kGradientPixels = 192;
constexpr int64_t kGradientDepth = 288;
/// Up to this many weights, each thread sums a gradient of its own over its share of the pixels.
constexpr int64_t kPrivateWeights = 1 << 17;

/// Walks over a stencil's places in the order of a grid's pixels.
struct Cursor {
  Cursor(const Triple& extent, int64_t index) : size(extent) {
    for (int axis = 2; axis >= 0; --axis) {
      at[axis] = index % size[axis];
      index /= size[axis];
    }
    sample = index;
  }
  void advance() {
    for (int axis = 2; axis >= 0; --axis) {
      if (++at[axis] < size[axis]) return;
      at[axis] = 0;
    }
    ++sample;
  }
  Triple scaled(const Triple& stride, const Triple& offset) const {
    return {at[0] * stride[0] + offset[0], at[1] * stride[1] + offset[1],
            at[2] * stride[2] + offset[2]};
  }

  Triple size;
  Triple at{};
  int64_t sample;
};

/// Some columns of the matrix that has a row for each place, and a column for each tap and channel.
class Patches {
 public:
  Patches(const Grid& input, const Stencil& stencil, int64_t first, int64_t depth)
      : input_(input), stencil_(stencil), first_(first), depth_(depth) {
    for (int64_t column = first; column < first + depth;) {
      const Triple& tap = stencil.taps[column / input.channels];
      const int64_t channel = column % input.channels;
      add({.tap = tap,
           .start = tap[2] * input.rows.pitch + channel,
           .length = std::min(input.channels - channel, first + depth - column)},
          column);
    }
  }

  int64_t first() const { return first_; }
  int64_t depth() const { return depth_; }

  /// Whether the input is that matrix already.
  bool lie_in_place() const {
    return stencil_.taps.size() == 1 && stencil_.taps.front() == Triple{} &&
           stencil_.input_stride == Triple{1, 1, 1} && stencil_.size == input_.size;
  }

  ConstRows gather(int64_t place, int64_t count, const Buffer& room) const {
    const Rows rows{room.data(), cache_friendly(depth_)};
    Cursor cursor(stencil_.size, place);
    for (int64_t row = 0; row < count; ++row, cursor.advance()) {
      float* to = rows[row];
      for (const Run& run : runs_) {
        copy(run, cursor, to);
        to += run.length;
      }
    }
    return rows.read_only();
  }

 private:
  /// Floats that are neighbours in one line of the input.
  struct Run {
    Triple tap;
    int64_t start, length;
  };

  void add(const Run& run, int64_t& column) {
    column += run.length;
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last != nullptr && last->tap[0] == run.tap[0] && last->tap[1] == run.tap[1] &&
        last->start + last->length == run.start) {
      last->length += run.length;
    } else {
      runs_.push_back(run);
    }
  }

  void copy(const Run& run, const Cursor& cursor, float* to) const {
    const auto [z, y, x] = cursor.scaled(stencil_.input_stride, {run.tap[0], run.tap[1], 0});
    const int64_t start = x * input_.rows.pitch + run.start;
    const int64_t begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + run.length, input_.size[2] * input_.rows.pitch);
    const bool any = z >= 0 && z < input_.size[0] && y >= 0 && y < input_.size[1] && begin < end;
    if (!any || end - begin < run.length) std::fill_n(to, run.length, 0.0F);
    if (!any) return;
    std::memcpy(to + (begin - start), input_.rows[input_.index(cursor.sample, {z, y, 0})] + begin,
                (end - begin) * sizeof(float));
  }

  const Grid& input_;
  const Stencil& stencil_;
  int64_t first_, depth_;
  std::vector<Run> runs_;
};

/// Pieces of `step` columns. A stencil without taps has one, of no columns.
std::vector<Patches> cut_patches(const Grid& input, const Stencil& stencil, int64_t step) {
  const int64_t depth = std::ssize(stencil.taps) * input.channels;
  std::vector<Patches> pieces;
  for (int64_t first = 0; first < depth || pieces.empty(); first += step)
    pieces.emplace_back(input, stencil, first, std::min(step, depth - first));
  return pieces;
}

class DirectConvolution {
 public:
  DirectConvolution(const Grid& input, const Stencil& stencil, const Filter& filter,
                    const Grid& output, const Finish& finish)
      : input_(input),
        stencil_(stencil),
        filter_(filter),
        output_(output),
        finish_(finish),
        pieces_(cut_patches(input, stencil,
                            even_piece(std::max<int64_t>(filter.depth(), 1), kChunkDepth))) {}

  void run() const {
    const int64_t places = input_.batch * stencil_.size[0] * stencil_.size[1] * stencil_.size[2];
    if (places == 0) return;
    const int64_t panels = panel_count(output_.channels);
    const int64_t threads = thread_count();
    // With few places the threads share out the weights, so that each is read only once.
    const int64_t groups = places < 2 * threads * kChunkPixels ? std::min(threads, panels) : 1;
    const int64_t chunks =
        std::min(places, round_up(divide_up(places, kChunkPixels), divide_up(threads, groups)));
    const bool scattered = stencil_.size != output_.size;
    share_out(chunks * groups, [&](Tasks& tasks) {
      const Buffer patches(kChunkPixels * cache_friendly(pieces_.front().depth()));
      const Buffer results(scattered ? kChunkPixels * output_.channels : 0);
      while (const auto task = tasks.take()) {
        const Range chunk = share_of(places, *task / groups, chunks);
        const Range group = share_of(panels, *task % groups, groups);
        const Rows out = scattered ? Rows{results.data(), output_.channels}  //
                                   : output_.rows.from(chunk.begin);
        for (const Patches& piece : pieces_) multiply(piece, chunk, group, patches, out);
        if (scattered) scatter(out, chunk, group);
      }
    });
  }

 private:
  void multiply(const Patches& piece, Range chunk, Range group, const Buffer& room,
                Rows out) const {
    const ConstRows left = piece.lie_in_place()
                               ? input_.rows.from(chunk.begin, piece.first()).read_only()
                               : piece.gather(chunk.begin, chunk.size(), room);
    const bool last = &piece == &pieces_.back();
    for (int64_t index = group.begin; index < group.end; ++index) {
      const Panel panel = panel_of(output_.channels, index);
      const bool wraps = index + 1 == group.end;
      const Panel next = panel_of(output_.channels, wraps ? group.begin : index + 1);
      const int64_t next_row = !wraps ? piece.first() : last ? 0 : piece.first() + piece.depth();
      simd().multiply(
          {.left = left,
           .right = filter_.rows(panel).from(piece.first()).read_only(),
           .out = out.from(0, panel.first),
           .rows = chunk.size(),
           .depth = piece.depth(),
           .columns = panel.columns,
           .accumulate = piece.first() > 0,
           .finish = last ? finish_.from(chunk.begin, panel.first) : Finish{},
           .ahead = {filter_.stretch(filter_.rows(next)[next_row], piece.depth() * next.pitch)}});
    }
  }

  void scatter(Rows results, Range chunk, Range group) const {
    const int64_t begin = group.begin * simd().panel;
    const int64_t end = std::min(group.end * simd().panel, output_.channels);
    Cursor cursor(stencil_.size, chunk.begin);
    for (int64_t row = 0; row < chunk.size(); ++row, cursor.advance()) {
      const Triple at = cursor.scaled(stencil_.output_stride, stencil_.output_offset);
      std::copy(results[row] + begin, results[row] + end,
                output_.rows[output_.index(cursor.sample, at)] + begin);
    }
  }

  const Grid& input_;
  const Stencil& stencil_;
  const Filter& filter_;
  const Grid& output_;
  const Finish& finish_;
  std::vector<Patches> pieces_;
};

/// Writes the rows of `sum` for one piece of the patches, summed over some pixels.
void sum_gradient(const Patches& piece, const Grid& gradient, Range pixels, const Filter& sum) {
  const Buffer patches(kGradientPixels * cache_friendly(piece.depth()));
  const Buffer factors = Buffer::zeros(kGradientPixels * simd().panel);
  const int64_t step = even_piece(pixels.size(), kGradientPixels);
  for (int64_t first = pixels.begin; first < pixels.end; first += step) {
    const int64_t count = std::min(step, pixels.end - first);
    const ConstRows left = piece.gather(first, count, patches);
    for (int64_t index = 0; index < panel_count(gradient.channels); ++index) {
      const Panel panel = panel_of(gradient.channels, index);
      const Rows right{factors.data(), panel.pitch};
      for (int64_t row = 0; row < count; ++row)
        std::copy_n(gradient.rows[first + row] + panel.first, panel.columns, right[row]);
      simd().multiply({.left = {left.data, 1},
                       .left_step = left.pitch,
                       .right = right.read_only(),
                       .out = sum.rows(panel).from(piece.first()),
                       .rows = piece.depth(),
                       .depth = count,
                       .columns = panel.pitch,
                       .accumulate = first > pixels.begin});
    }
  }
}

}  // namespace

void direct_convolve(const Grid& input, const Stencil& stencil, const Filter& filter,
                     const Grid& output, const Finish& finish) {
  DirectConvolution(input, stencil, filter, output, finish).run();
}

void direct_weight_gradient(const Grid& input, const Stencil& stencil, const Grid& gradient,
                            const Weights& result) {
  const int64_t depth = std::ssize(stencil.taps) * input.channels;
  const bool small = depth * gradient.channels <= kPrivateWeights;
  const int64_t parts = small ? std::min(thread_count(), gradient.pixels()) : 1;
  const int64_t cuts = round_up(divide_up(depth, kGradientDepth), small ? 1 : thread_count());
  const std::vector<Patches> pieces = cut_patches(input, stencil, divide_up(depth, cuts));
  std::vector<Filter> sums(parts);
  for (Filter& sum : sums) sum = Filter(depth, gradient.channels);
  for_each_task(std::ssize(pieces) * parts, [&](int64_t task) {
    const int64_t part = task % parts;
    sum_gradient(pieces[task / parts], gradient, share_of(gradient.pixels(), part, parts),
                 sums[part]);
  });
  unpack_sum(sums, result);
}

}  // namespace toolkit::kernels
