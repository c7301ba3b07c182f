#include "common/instances/run_lengths.hpp"

#include <numeric>
#include <optional>

#include "common/boxes/objects.hpp"

namespace common {
namespace {

/// A letter holds five bits of a number, from the lowest, and says whether more follow.
constexpr int kLetterBits = 5;
constexpr int kMoreFollow = 1 << kLetterBits;
constexpr int kSignBit = kMoreFollow / 2;
constexpr int kMostNumberBits = 50;

/// From the fourth on, a length is stored as its difference from the last of its kind.
bool is_difference(size_t index) { return index > 2; }

/// Takes the first number off the text; nothing if that does not begin with one.
std::optional<int64_t> take_number(std::string_view& text) {
  int64_t number = 0;
  for (int bits = 0; bits <= kMostNumberBits && !text.empty(); bits += kLetterBits) {
    const int letter = text.front() - '0';
    text.remove_prefix(1);
    if (letter < 0 || letter >= 2 * kMoreFollow) break;
    const bool is_negative = letter < kMoreFollow && letter >= kSignBit;
    number += (letter % kMoreFollow - (is_negative ? kMoreFollow : 0)) * (int64_t{1} << bits);
    if (letter < kMoreFollow) return number;
  }
  return std::nullopt;
}

/// Calls `visit(x, y)` for each pixel that differs from the one above it, row by row.
template <class Visit>
void for_each_change(const tk::ObjectMask& mask, const Visit& visit) {
  std::vector<int32_t> above, row, edges;
  const auto compare = [&](int32_t y) {
    edges.clear();
    std::ranges::merge(above, row, std::back_inserter(edges));
    for (size_t i = 0; i < edges.size(); i += 2) {
      for (int32_t x = edges[i]; x < edges[i + 1]; ++x) visit(x, y);
    }
    above.swap(row);
    row.clear();
  };
  for (size_t i = 0; i < mask.runs.size(); ++i) {
    const tk::Run& run = mask.runs[i];
    row.insert(row.end(), {run.x0, run.x1});
    const int32_t next = i + 1 < mask.runs.size() ? mask.runs[i + 1].y : INT32_MAX;
    if (next > run.y) compare(run.y);
    if (next > run.y + 1) compare(run.y + 1);
  }
}

}  // namespace

tk::ObjectMask transposed(const tk::ObjectMask& mask) {
  const tk::Box bounds = mask.bounds();
  const auto left = static_cast<int32_t>(bounds.x0);
  // A column's changes pair up as its runs, which are put straight into their places.
  std::vector<size_t> places(static_cast<size_t>(bounds.width()) + 1);
  for_each_change(mask, [&](int32_t x, int32_t /*y*/) { ++places[x - left + 1]; });
  std::partial_sum(places.begin(), places.end(), places.begin());
  tk::ObjectMask columns{std::vector<tk::Run>(places.back() / 2)};
  for_each_change(mask, [&](int32_t x, int32_t y) {
    const size_t place = places[x - left]++;
    tk::Run& run = columns.runs[place / 2];
    run.y = x;
    (place % 2 == 0 ? run.x0 : run.x1) = y;
  });
  return columns;
}

std::string compress_counts(const std::vector<int64_t>& counts) {
  std::string text;
  for (size_t i = 0; i < counts.size(); ++i) {
    int64_t rest = counts[i] - (is_difference(i) ? counts[i - 2] : 0);
    for (; rest < -kSignBit || rest >= kSignBit; rest >>= kLetterBits)
      text += static_cast<char>('0' + kMoreFollow + (rest & (kMoreFollow - 1)));
    text += static_cast<char>('0' + (rest & (kMoreFollow - 1)));
  }
  return text;
}

std::string encode_run_lengths(const tk::ObjectMask& mask, tk::Size size) {
  const tk::Box image = whole_image(size);
  std::vector<int64_t> counts;
  int64_t done = 0;
  for (const tk::Run& run : transposed(mask.clipped(image)).runs) {
    const int64_t start = run.y * size.height + run.x0;
    if (start > done || counts.empty()) counts.insert(counts.end(), {start - done, 0});
    counts.back() += run.x1 - run.x0;
    done = start + run.x1 - run.x0;
  }
  if (done < size.height * size.width) counts.push_back(size.height * size.width - done);
  return compress_counts(counts);
}

tk::ObjectMask decode_columns(std::string_view counts, tk::Size size) {
  const auto mismatch = [&] {
    return tk::BadInput("its 'counts' are not the run lengths of an image of ", size.width, "x",
                        size.height);
  };
  tk::ObjectMask columns;
  columns.runs.reserve(counts.size() / 2);
  std::array<int64_t, 2> latest{};
  int64_t left = size.height * size.width;
  int64_t column = 0;
  int64_t row = 0;
  for (size_t index = 0; !counts.empty(); ++index) {
    const std::optional<int64_t> number = take_number(counts);
    if (!number) throw mismatch();
    int64_t length = latest[index % 2] = *number + (is_difference(index) ? latest[index % 2] : 0);
    if (length < 0 || length > left) throw mismatch();
    left -= length;
    while (length > 0) {
      const int64_t end = std::min(row + length, size.height);
      if (index % 2 == 1)
        columns.add(
            {static_cast<int32_t>(column), static_cast<int32_t>(row), static_cast<int32_t>(end)});
      length -= end - row;
      row = end < size.height ? end : 0;
      column += end < size.height ? 0 : 1;
    }
  }
  if (left != 0) throw mismatch();
  return columns;
}

}  // namespace common
