// Depthwise convolution and pooling, a line of places at a time. Part of simd.cpp.

/// Twice as many sums keep the multipliers busy.
constexpr int kPlacesAtOnce = 4;

/// Each tap serves all of the places or none.
template <int kPlaces>
HWY_INLINE void depthwise_places(const TapLine& line, const Finish& finish, int64_t first) {
  for_each_part(line.channels, [&](auto part) HWY_ATTR {
    Vector sums[kPlaces];
#pragma GCC unroll 8
    for (int i = 0; i < kPlaces; ++i) sums[i] = hn::Zero(kTag);
    for (const Tap& tap : line.taps) {
      if (kPlaces == 1 && (first < tap.begin || first >= tap.end)) continue;
      const Vector weight = part.load(tap.weights);
      const ConstRows input = tap.input.from(first - tap.begin);
#pragma GCC unroll 8
      for (int i = 0; i < kPlaces; ++i) sums[i] = hn::MulAdd(weight, part.load(input[i]), sums[i]);
    }
#pragma GCC unroll 8
    for (int i = 0; i < kPlaces; ++i)
      part.store(finished(finish, first + i, part, sums[i]), line.out[first + i]);
  });
}

void depthwise(const TapLine& given) {
  const TapLine line = given;
  int64_t begin = 0;
  int64_t end = line.places;
  for (const Tap& tap : line.taps) {
    begin = std::max(begin, tap.begin);
    end = std::min(end, tap.end);
  }
  for (int64_t place = 0; place < line.places;) {
    if (place >= begin && place + 2 * kPlacesAtOnce <= end) {
      depthwise_places<2 * kPlacesAtOnce>(line, line.finish, place);
      place += 2 * kPlacesAtOnce;
    } else if (place >= begin && place + kPlacesAtOnce <= end) {
      depthwise_places<kPlacesAtOnce>(line, line.finish, place);
      place += kPlacesAtOnce;
    } else {
      depthwise_places<1>(line, line.finish, place++);
    }
  }
}

void add_depthwise_gradient(const TapLine& line) {
  for_each_part(line.channels, [&](auto part) HWY_ATTR {
    for (const Tap& tap : line.taps) {
      const Rows gradient = line.out.from(tap.begin);
      const int64_t count = tap.end - tap.begin;
      Vector even = hn::Zero(kTag);
      Vector odd = hn::Zero(kTag);
      for (int64_t i = 0; i < count; i += 2) {
        even = hn::MulAdd(part.load(tap.input[i]), part.load(gradient[i]), even);
        if (i + 1 < count)
          odd = hn::MulAdd(part.load(tap.input[i + 1]), part.load(gradient[i + 1]), odd);
      }
      add_to(tap.weights, part, even + odd);
    }
  });
}

HWY_INLINE Vector larger(Vector x, Vector best) {
  return hn::IfThenElse(hn::Or(x > best, hn::IsNaN(x)), x, best);
}

HWY_INLINE Vector larger_pairs(Vector x, Vector best) {
  const auto half = [](Vector pair, bool second) HWY_ATTR {
    const auto bits = hn::BitCast(kBits, pair);
    return hn::BitCast(
        kTag, second ? hn::And(bits, hn::Set(kBits, 0xFFFF0000)) : hn::ShiftLeft<16>(bits));
  };
  return paired(hn::BitCast(kBits, larger(half(x, false), half(best, false))),
                hn::BitCast(kBits, larger(half(x, true), half(best, true))));
}

HWY_INLINE Vector larger_bytes(Vector x, Vector best) {
  constexpr hn::Repartition<uint8_t, decltype(kTag)> kBytes;
  return hn::BitCast(kTag, hn::Max(hn::BitCast(kBytes, x), hn::BitCast(kBytes, best)));
}

/// `kLeast` is the bits of the least numbers that fit a float's place.
template <Vector (*kLarger)(Vector, Vector), uint32_t kLeast>
void max_pool(const TapLine& given) {
  const TapLine line = given;
  for (int64_t place = 0; place < line.places; ++place) {
    for_each_part(line.channels, [&](auto part) HWY_ATTR {
      Vector best = hn::BitCast(kTag, hn::Set(kBits, kLeast));
      for (const Tap& tap : line.taps) {
        if (place >= tap.begin && place < tap.end)
          best = kLarger(part.load(tap.input[place - tap.begin]), best);
      }
      part.store(best, line.out[place]);
    });
  }
}
