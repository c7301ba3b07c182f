#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "common/boxes/assignment.hpp"

namespace common {

/// The pairs of a row and a column whose `gain(row, column)` adds up to the most. No row or column
/// is in two, and none is paired for a gain that is not positive.
template <class Gain>
std::vector<std::pair<size_t, size_t>> best_pairs(size_t rows, size_t columns, const Gain& gain) {
  std::vector<std::pair<size_t, size_t>> pairs;
  if (rows == 0 || columns == 0) return pairs;
  std::vector<double> costs;
  costs.reserve(rows * columns);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column)
      costs.push_back(-std::max(0.0, gain(row, column)));
  }
  const std::vector<int64_t> chosen =
      assign(costs, static_cast<int64_t>(rows), static_cast<int64_t>(columns));
  for (size_t row = 0; row < rows; ++row) {
    if (chosen[row] != kUnassigned && costs[row * columns + chosen[row]] < 0)
      pairs.emplace_back(row, chosen[row]);
  }
  return pairs;
}

}  // namespace common
