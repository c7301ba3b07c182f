#include "host/kernels/patches.hpp"

#include <algorithm>

namespace toolkit::kernels {

Line line_at(const Triple& size, int64_t place, int64_t end) {
  const int64_t x = place % size[2];
  const int64_t line = place / size[2];
  const int64_t slice = line / size[1];
  return {.sample = slice / size[0],
          .first = {slice % size[0], line % size[1], x},
          .count = std::min(size[2] - x, end - place)};
}

Patches::Patches(const Grid& input, const Stencil& stencil, Range columns)
    : input_(input), stencil_(stencil), columns_(columns) {
  for (int64_t column = columns.begin; column < columns.end;) {
    const Triple& tap = stencil.taps[column / input.channels];
    const int64_t channel = column % input.channels;
    const Run run{.z = tap[0],
                  .y = tap[1],
                  .start = tap[2] * input.rows.pitch + channel,
                  .length = std::min(input.channels - channel, columns.end - column)};
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    if (last != nullptr && last->z == run.z && last->y == run.y &&
        last->start + last->length == run.start) {
      last->length += run.length;
    } else {
      runs_.push_back(run);
    }
    column += run.length;
  }
}

std::vector<Patches> Patches::cut(const Grid& input, const Stencil& stencil, int64_t step) {
  const int64_t depth = std::ssize(stencil.taps) * input.channels;
  std::vector<Patches> pieces;
  for (int64_t first = 0; first < depth || pieces.empty(); first += step)
    pieces.emplace_back(input, stencil, Range{first, std::min(first + step, depth)});
  return pieces;
}

bool Patches::lie_in_place() const {
  return stencil_.taps.size() == 1 && stencil_.taps.front() == Triple{} &&
         stencil_.input_stride == Triple{1, 1, 1} && stencil_.size == input_.size;
}

void Patches::gather(Range places, Rows to) const {
  if (lie_in_place()) {
    simd().copy(input_.rows.from(places.begin, columns_.begin).read_only(), to, places.size(),
                columns_.size());
    return;
  }
  for (int64_t place = places.begin; place < places.end;) {
    const Line line = line_at(stencil_.size, place, places.end);
    int64_t column = 0;
    for (const Run& run : runs_) {
      copy(run, line, to.from(place - places.begin, column));
      column += run.length;
    }
    place += line.count;
  }
}

void Patches::copy(const Run& run, const Line& line, Rows to) const {
  const Triple at = line.start(stencil_.input_stride, {run.z, run.y, 0});
  const bool exists = at[0] >= 0 && at[0] < input_.size[0] && at[1] >= 0 && at[1] < input_.size[1];
  const float* const from = input_.rows[exists ? input_.index(line.sample, {at[0], at[1], 0}) : 0];
  const int64_t limit = exists ? input_.size[2] * input_.rows.pitch : 0;
  const int64_t first = at[2] * input_.rows.pitch + run.start;
  const int64_t step = stencil_.input_stride[2] * input_.rows.pitch;
  // At the line's ends a run may be cut short by the border. Between them, none is.
  const auto copy_if_cut = [&](int64_t row) {
    const int64_t start = first + row * step;
    if (start >= 0 && start + run.length <= limit) return false;
    const int64_t begin = std::max<int64_t>(start, 0);
    const int64_t end = std::min(start + run.length, limit);
    std::fill_n(to[row], run.length, 0.0F);
    if (begin < end) std::copy(from + begin, from + end, to[row] + (begin - start));
    return true;
  };
  Range whole{0, line.count};
  while (whole.size() > 0 && copy_if_cut(whole.begin)) ++whole.begin;
  while (whole.size() > 0 && copy_if_cut(whole.end - 1)) --whole.end;
  if (whole.size() == 0) return;
  simd().copy({from + (first + whole.begin * step), step}, to.from(whole.begin), whole.size(),
              run.length);
}

}  // namespace toolkit::kernels
