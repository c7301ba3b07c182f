#include "host/kernels/implicit.hpp"

namespace toolkit::kernels {
namespace {

/// The places at a line's ends are multiplied one by one, which is slow.
constexpr int64_t kLeastWidth = 16;
/// All the weights are read for each line, so they must stay in the second-level cache.
constexpr int64_t kMostWeights = 1 << 17;
constexpr int64_t kLineShares = 16;

class ImplicitLines {
 public:
  ImplicitLines(const Grid& input, const Stencil& stencil, const Filter& filter, const Grid& output,
                const Finish& finish)
      : input_(input), stencil_(stencil), filter_(filter), output_(output), finish_(finish) {
    const int64_t step = stencil.input_stride[2];
    inner_ = {0, stencil.size[2]};
    for (const Triple& tap : stencil.taps) {
      inner_.begin = std::max(inner_.begin, divide_up(std::max<int64_t>(-tap[2], 0), step));
      inner_.end =
          std::min(inner_.end, divide_up(std::max<int64_t>(input.size[2] - tap[2], 0), step));
    }
  }

  void convolve(Range lines) const {
    const int64_t width = stencil_.size[2];
    std::vector<Stretch> stretches;
    for (int64_t place = lines.begin * width; place < lines.end * width;) {
      Line line = line_at(stencil_.size, place, lines.end * width);
      line.count = line.first[2] == inner_.begin ? std::max<int64_t>(inner_.size(), 1) : 1;
      find_stretches(line, stretches);
      multiply(line, stretches);
      place += line.count;
    }
  }

 private:
  /// Of the line's first place. Taps outside the input are left out, and neighbours are joined.
  void find_stretches(const Line& line, std::vector<Stretch>& stretches) const {
    stretches.clear();
    for (int64_t tap = 0; tap < std::ssize(stencil_.taps); ++tap) {
      const Triple at = line.start(stencil_.input_stride, stencil_.taps[tap]);
      const auto is_inside = [&](size_t axis) {
        return at[axis] >= 0 && at[axis] < input_.size[axis];
      };
      if (!is_inside(0) || !is_inside(1) || !is_inside(2)) continue;
      const Stretch next{input_.index(line.sample, at) * input_.rows.pitch, tap * input_.channels,
                         input_.channels};
      Stretch* const last = stretches.empty() ? nullptr : &stretches.back();
      if (last != nullptr && last->left + last->steps == next.left &&
          last->right + last->steps == next.right) {
        last->steps += next.steps;
      } else {
        stretches.push_back(next);
      }
    }
  }

  void multiply(const Line& line, std::span<const Stretch> stretches) const {
    const int64_t first =
        output_.index(line.sample, line.start(stencil_.output_stride, stencil_.output_offset));
    for (int64_t index = 0; index < panel_count(output_.channels); ++index) {
      const Panel panel = panel_of(output_.channels, index);
      simd().multiply_stretches(
          {.left = {input_.rows.data, stencil_.input_stride[2] * input_.rows.pitch},
           .right = filter_.rows(panel).read_only(),
           .out = {output_.rows[first] + panel.first,
                   stencil_.output_stride[2] * output_.rows.pitch},
           .rows = line.count,
           .depth = 0,
           .columns = panel.columns,
           .finish = finish_.from(first, panel.first),
           .stretches = stretches});
    }
  }

  const Grid& input_;
  const Stencil& stencil_;
  const Filter& filter_;
  const Grid& output_;
  const Finish& finish_;
  Range inner_{};  ///< The places of a line whose taps all lie within the input's width.
};

}  // namespace

bool suits_implicit_convolution(const Stencil& stencil, const Weights& weights) {
  return stencil.size[2] >= kLeastWidth && weights.depth() * weights.outputs <= kMostWeights;
}

void implicit_convolve(const Grid& input, const Stencil& stencil, const Filter& filter,
                       const Grid& output, const Finish& finish) {
  const ImplicitLines lines(input, stencil, filter, output, finish);
  const int64_t count = input.batch * stencil.size[0] * stencil.size[1];
  const int64_t shares = std::min(count, kLineShares * thread_count());
  for_each_task(shares, [&](int64_t share) { lines.convolve(share_of(count, share, shares)); });
}

}  // namespace toolkit::kernels
