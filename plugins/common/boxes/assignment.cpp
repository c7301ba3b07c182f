#include "common/boxes/assignment.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace common {
namespace {

/// The Hungarian method: each row in turn gets a column by the shortest path that alternates
/// between free and paired edges, with prices that keep every edge's cost from being negative.
class Assigner {
 public:
  /// There are no more rows than columns.
  Assigner(std::span<const double> costs, int64_t rows, int64_t columns)
      : costs_(costs),
        row_prices_(rows),
        column_prices_(columns),
        column_of_(rows, kUnassigned),
        row_of_(columns, kUnassigned),
        reached_from_(columns) {
    for (int64_t row = 0; row < rows; ++row) add_row(row);
  }

  const std::vector<int64_t>& column_of() const { return column_of_; }
  const std::vector<int64_t>& row_of() const { return row_of_; }

 private:
  void add_row(int64_t start) {
    const int64_t columns = std::ssize(row_of_);
    std::vector<double> distances(columns, HUGE_VAL);
    std::vector<int64_t> order(columns);  // Those before `settled` have their final distance.
    std::iota(order.begin(), order.end(), 0);
    int64_t settled = 0;
    double reach = 0;
    for (int64_t row = start; row != kUnassigned; row = row_of_[order[settled++]]) {
      int64_t nearest = settled;
      for (int64_t i = settled; i < columns; ++i) {
        const int64_t column = order[i];
        const double distance =
            reach + costs_[row * columns + column] - row_prices_[row] - column_prices_[column];
        if (distance < distances[column]) {
          distances[column] = distance;
          reached_from_[column] = row;
        }
        if (distances[column] < distances[order[nearest]]) nearest = i;
      }
      std::swap(order[settled], order[nearest]);
      reach = distances[order[settled]];
    }
    row_prices_[start] += reach;
    for (const int64_t column : std::span(order).first(settled - 1)) {
      row_prices_[row_of_[column]] += reach - distances[column];
      column_prices_[column] -= reach - distances[column];
    }
    for (int64_t column = order[settled - 1]; column != kUnassigned;) {
      row_of_[column] = reached_from_[column];
      std::swap(column_of_[row_of_[column]], column);
    }
  }

  std::span<const double> costs_;
  std::vector<double> row_prices_, column_prices_;
  std::vector<int64_t> column_of_, row_of_, reached_from_;
};

}  // namespace

std::vector<int64_t> assign(std::span<const double> costs, int64_t rows, int64_t columns) {
  if (rows <= columns) return Assigner(costs, rows, columns).column_of();
  const int64_t across = columns;
  const int64_t down = rows;
  std::vector<double> transposed(costs.size());
  for (int64_t i = 0; i < std::ssize(costs); ++i)
    transposed[i % across * down + i / across] = costs[i];
  return Assigner(transposed, across, down).row_of();
}

}  // namespace common
