#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace common {

inline constexpr int64_t kUnassigned = -1;

/// The pairing of rows with columns that has the least total cost, and as many pairs as there can
/// be. `costs` are finite, row after row. Returns each row's column, or kUnassigned.
std::vector<int64_t> assign(std::span<const double> costs, int64_t rows, int64_t columns);

}  // namespace common
