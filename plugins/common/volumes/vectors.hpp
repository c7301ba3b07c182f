// Points as vectors, and as the columns of a matrix.
#pragma once

#include <cmath>

#include "common/volumes/grid.hpp"

namespace common {

inline Point cross(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

inline double dot(const Point& a, const Point& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

inline Point normalized(const Point& vector) {
  const double length = std::sqrt(dot(vector, vector));
  return {vector[0] / length, vector[1] / length, vector[2] / length};
}

/// A step along one of a grid's axes, or for axis 3 its origin.
inline Point column_of(const Matrix& matrix, size_t axis) {
  return {matrix.rows[0][axis], matrix.rows[1][axis], matrix.rows[2][axis]};
}

inline void set_column(Matrix& matrix, size_t axis, const Point& vector, double factor = 1) {
  for (size_t i = 0; i < 3; ++i) matrix.rows[i][axis] = vector[i] * factor;
}

}  // namespace common
