// Loads, stores and activations on the widest vectors. Part of simd.cpp.

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> kTag;
using Vector = hn::Vec<decltype(kTag)>;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
constexpr int64_t kLine = 16;  ///< Floats in a cache line.

HWY_INLINE Vector all(float value) { return hn::Set(kTag, value); }

/// One vector's worth of a row.
struct Whole {
  int64_t at;
  HWY_INLINE Vector load(const float* row) const { return hn::LoadU(kTag, row + at); }
  HWY_INLINE void store(Vector value, float* row) const { hn::StoreU(value, kTag, row + at); }
};

/// The end of a row, where less than a vector is left.
struct Tail {
  int64_t at;
  hn::Mask<decltype(kTag)> mask;
  HWY_INLINE Vector load(const float* row) const { return hn::MaskedLoad(mask, kTag, row + at); }
  HWY_INLINE void store(Vector value, float* row) const {
    hn::BlendedStore(value, mask, kTag, row + at);
  }
};

template <class Body>
HWY_INLINE void for_each_part(int64_t length, const Body& body) {
  int64_t at = 0;
  for (; at + kLanes <= length; at += kLanes) body(Whole{at});
  if (at < length) body(Tail{at, hn::FirstN(kTag, length - at)});
}

#define TK_UNROLLED HWY_ATTR __attribute__((always_inline))

/// body(i) for each i below kCount. With TK_UNROLLED on the body, i is a constant there.
template <int kCount, class Body>
HWY_INLINE void unrolled(const Body& body) {
  const auto each = [&]<int... kIndex>(std::integer_sequence<int, kIndex...>)
                        TK_UNROLLED { (body(kIndex), ...); };
  each(std::make_integer_sequence<int, kCount>());
}

template <class Part>
HWY_INLINE void add_to(float* row, Part part, Vector value) {
  part.store(part.load(row) + value, row);
}

HWY_INLINE Vector sigmoid(Vector x) {
  // Within these bounds, neither the power nor the result is denormal or infinite.
  const Vector power = hn::Exp(kTag, hn::Min(hn::Max(hn::Neg(x), all(-60)), all(60)));
  return all(1) / (all(1) + power);
}

HWY_INLINE Vector activate(const Activation& activation, Vector x) {
  const Vector low = all(activation.low);
  const Vector high = all(activation.high);
  const Vector below = activation.slope > 0 ? x * all(activation.slope) : low;
  x = activation.silu ? x * sigmoid(x)
                      : hn::IfThenElse(x < low, below, hn::IfThenElse(x > high, high, x));
  return hn::MulAdd(x, all(activation.scale), all(activation.shift));
}

template <class Part>
HWY_INLINE Vector finished(const Finish& finish, int64_t row, Part part, Vector x) {
  if (finish.bias != nullptr) x = x + part.load(finish.bias);
  if (finish.addend.data != nullptr) x = x + part.load(finish.addend[row]);
  return activate(finish.activation, x);
}

/// Asks for memory to be brought into the second-level cache.
HWY_INLINE void fetch(const float* start, int64_t length = 1) {
  for (int64_t at = 0; at < length; at += kLine) __builtin_prefetch(start + at, 0, 2);
}
