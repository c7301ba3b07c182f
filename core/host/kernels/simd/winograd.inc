// The transforms of Winograd's F(4x4, 3x3), as in Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks" (2016). Part of simd.cpp.
//
// The polynomials are evaluated at 0, a, -a, b, -b and infinity. These a and b lose less to
// rounding than the customary 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// Lagrange's denominators, inverted.
constexpr float kAtZero = 1 / (kA2 * kB2);
constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));

/// factor * x + y
HWY_INLINE Vector scaled_sum(float factor, Vector x, Vector y) {
  return hn::MulAdd(all(factor), x, y);
}

HWY_INLINE void plus_minus(Vector even, float factor, Vector odd, Vector* pair) {
  pair[0] = hn::MulAdd(all(factor), odd, even);
  pair[1] = hn::NegMulAdd(all(factor), odd, even);
}

struct InputStep {
  static constexpr int kIn = kTileIn, kOut = kTileIn;
  static HWY_INLINE void apply(const Vector* d, Vector* to) {
    to[0] = scaled_sum(kA2 * kB2, d[0], scaled_sum(-kA2 - kB2, d[2], d[4]));
    plus_minus(scaled_sum(-kB2, d[2], d[4]), kA, scaled_sum(-kB2, d[1], d[3]), to + 1);
    plus_minus(scaled_sum(-kA2, d[2], d[4]), kB, scaled_sum(-kA2, d[1], d[3]), to + 3);
    to[5] = scaled_sum(kA2 * kB2, d[1], scaled_sum(-kA2 - kB2, d[3], d[5]));
  }
};

struct FilterStep {
  static constexpr int kIn = 3, kOut = kTileIn;
  static HWY_INLINE void apply(const Vector* g, Vector* to) {
    to[0] = g[0] * all(kAtZero);
    plus_minus(scaled_sum(kA2, g[2], g[0]) * all(kAtA), kA * kAtA, g[1], to + 1);
    plus_minus(scaled_sum(kB2, g[2], g[0]) * all(kAtB), kB * kAtB, g[1], to + 3);
    to[5] = g[2];
  }
};

struct OutputStep {
  static constexpr int kIn = kTileIn, kOut = kTileOut;
  static HWY_INLINE void apply(const Vector* m, Vector* to) {
    const Vector even_a = m[1] + m[2];
    const Vector even_b = m[3] + m[4];
    const Vector odd_a = m[1] - m[2];
    const Vector odd_b = m[3] - m[4];
    to[0] = m[0] + even_a + even_b;
    to[1] = scaled_sum(kA, odd_a, odd_b * all(kB));
    to[2] = scaled_sum(kA2, even_a, even_b * all(kB2));
    to[3] = scaled_sum(kA2 * kA, odd_a, scaled_sum(kB2 * kB, odd_b, m[5]));
  }
};

/// The transpose of OutputStep.
struct GradientStep {
  static constexpr int kIn = kTileOut, kOut = kTileIn;
  static HWY_INLINE void apply(const Vector* y, Vector* to) {
    to[0] = y[0];
    plus_minus(scaled_sum(kA2, y[2], y[0]), kA, scaled_sum(kA2, y[3], y[1]), to + 1);
    plus_minus(scaled_sum(kB2, y[2], y[0]), kB, scaled_sum(kB2, y[3], y[1]), to + 3);
    to[5] = y[3];
  }
};

/// The transpose of FilterStep.
struct FilterGradientStep {
  static constexpr int kIn = kTileIn, kOut = 3;
  static HWY_INLINE void apply(const Vector* u, Vector* to) {
    const Vector even_a = (u[1] + u[2]) * all(kAtA);
    const Vector even_b = (u[3] + u[4]) * all(kAtB);
    to[0] = scaled_sum(kAtZero, u[0], even_a + even_b);
    to[1] = scaled_sum(kA * kAtA, u[1] - u[2], (u[3] - u[4]) * all(kB * kAtB));
    to[2] = scaled_sum(kA2, even_a, scaled_sum(kB2, even_b, u[5]));
  }
};

/// Applies a step down the columns of load(y, x), then along the rows, for store(y, x, value).
template <class Step, class Load, class Store>
HWY_INLINE void both_ways(const Load& load, const Store& store) {
  Vector half[Step::kOut][Step::kIn];
  Vector in[Step::kIn];
  Vector out[Step::kOut];
  for (int x = 0; x < Step::kIn; ++x) {
#pragma GCC unroll 6
    for (int y = 0; y < Step::kIn; ++y) in[y] = load(y, x);
    Step::apply(in, out);
#pragma GCC unroll 6
    for (int y = 0; y < Step::kOut; ++y) half[y][x] = out[y];
  }
  for (int y = 0; y < Step::kOut; ++y) {
    Step::apply(half[y], out);
#pragma GCC unroll 6
    for (int x = 0; x < Step::kOut; ++x) store(y, x, out[x]);
  }
}

HWY_INLINE bool holds(const Tile& tile, int y, int x) {
  return y >= tile.top && y < tile.bottom && x >= tile.left && x < tile.right;
}

HWY_INLINE int64_t pixel_at(const Tile& tile, int y, int x) {
  return tile.origin + y * tile.width + x;
}

template <class Step, bool kWhole>
HWY_NOINLINE void tile_to_points(ConstRows pixels, Tile tile, int64_t channels, Rows points) {
  for_each_part(channels, [&](auto part) HWY_ATTR {
    both_ways<Step>(
        [&](int y, int x) HWY_ATTR {
          return kWhole || holds(tile, y, x) ? part.load(pixels[pixel_at(tile, y, x)])
                                             : hn::Zero(kTag);
        },
        [&](int y, int x, Vector value) HWY_ATTR { part.store(value, points[y * kTileIn + x]); });
  });
}

template <class Step>
void to_points(ConstRows pixels, const Tile& tile, int64_t channels, Rows points) {
  if (holds(tile, 0, 0) && holds(tile, Step::kIn - 1, Step::kIn - 1)) {
    tile_to_points<Step, true>(pixels, tile, channels, points);
  } else {
    tile_to_points<Step, false>(pixels, tile, channels, points);
  }
}

constexpr auto input_to_points = to_points<InputStep>;
constexpr auto gradient_to_points = to_points<GradientStep>;

void points_to_output(ConstRows points, const Tile& where, int64_t channels, Rows pixels,
                      const Finish& how) {
  // Copies, which the compiler knows that no store changes.
  const Tile tile = where;
  const Finish finish = how;
  for_each_part(channels, [&](auto part) HWY_ATTR {
    both_ways<OutputStep>([&](int y, int x) HWY_ATTR { return part.load(points[y * kTileIn + x]); },
                          [&](int y, int x, Vector value) HWY_ATTR {
                            if (y >= tile.bottom || x >= tile.right) return;
                            const int64_t pixel = pixel_at(tile, y, x);
                            part.store(finished(finish, pixel, part, value), pixels[pixel]);
                          });
  });
}

void filter_to_points(ConstRows taps, int64_t length, Rows points) {
  for (Whole part{0}; part.at < length; part.at += kLanes) {
    both_ways<FilterStep>([&](int y, int x) HWY_ATTR { return part.load(taps[y * 3 + x]); },
                          [&](int y, int x, Vector value)
                              HWY_ATTR { part.store(value, points[y * kTileIn + x]); });
  }
}

void points_to_filter(ConstRows points, int64_t length, Rows taps) {
  for (Whole part{0}; part.at < length; part.at += kLanes) {
    both_ways<FilterGradientStep>(
        [&](int y, int x) HWY_ATTR { return part.load(points[y * kTileIn + x]); },
        [&](int y, int x, Vector value) HWY_ATTR { part.store(value, taps[y * 3 + x]); });
  }
}
