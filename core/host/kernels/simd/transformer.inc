// Softmax and GELU. Part of simd.cpp.

constexpr float kLog2OfE = 1.44269504F;

/// 2 to the power of x, for x up to 0, to 2e-7 of itself. It never falls below 2^-60, so that no
/// product with it is denormal. NaN stays NaN.
HWY_INLINE Vector power_of_two(Vector x) {
  constexpr hn::RebindToSigned<decltype(kTag)> kWhole;
  x = hn::IfThenElse(x < all(-60), all(-60), x);
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the last
  // bits.
  const Vector shifter = all(0x1.8p23F + 127);
  const Vector shifted = x + shifter;
  const Vector rest = x - (shifted - shifter);
  Vector sum = all(1.54035304e-4F);  // Taylor's series: ln(2)^k / k!
  for (const float term :
       {1.33335581e-3F, 9.61812911e-3F, 5.55041087e-2F, 0.240226507F, 0.693147181F, 1.0F})
    sum = hn::MulAdd(sum, rest, all(term));
  return sum * hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(kWhole, shifted)));
}

HWY_INLINE Vector only_within(Whole /*part*/, Vector x, Vector /*otherwise*/) { return x; }
HWY_INLINE Vector only_within(Tail part, Vector x, Vector otherwise) {
  return hn::IfThenElse(part.mask, x, otherwise);
}

void softmax(const Softmax& given) {
  const Softmax task = given;
  const Vector scale = all(task.scale * kLog2OfE);
  for (int64_t row = 0; row < task.rows; ++row) {
    float* const values = task.values[row];
    Vector most = all(values[0]);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      most = hn::Max(most, only_within(part, part.load(values), most));
    });
    most = hn::MaxOfLanes(kTag, most);
    Vector total = hn::Zero(kTag);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      const Vector power = power_of_two((part.load(values) - most) * scale);
      part.store(power, values);
      total = total + only_within(part, power, hn::Zero(kTag));
    });
    const Vector share = all(1) / hn::SumOfLanes(kTag, total);
    for_each_part(task.columns,
                  [&](auto part) HWY_ATTR { part.store(part.load(values) * share, values); });
    task.moments[2 * row] = hn::GetLane(most);
    task.moments[2 * row + 1] = hn::GetLane(share);
  }
}

void softmax_back(const Softmax& given, Rows gradients) {
  const Softmax task = given;
  const Vector scale = all(task.scale * kLog2OfE);
  for (int64_t row = 0; row < task.rows; ++row) {
    float* const values = task.values[row];
    float* const gradient = gradients[row];
    const Vector most = all(task.moments[2 * row]);
    const Vector share = all(task.moments[2 * row + 1]);
    Vector mean = hn::Zero(kTag);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      const Vector weight = power_of_two((part.load(values) - most) * scale) * share;
      part.store(weight, values);
      mean = hn::MulAdd(only_within(part, weight, hn::Zero(kTag)), part.load(gradient), mean);
    });
    mean = hn::SumOfLanes(kTag, mean);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      part.store((part.load(gradient) - mean) * part.load(values) * all(task.scale), gradient);
    });
  }
}

/// The standard normal distribution at x.
struct Normal {
  Vector below;  ///< Its share below x, to 1e-7, by formula 26.2.17 of Abramowitz and Stegun.
  Vector density;
};

HWY_INLINE Normal normal_at(Vector x) {
  const Vector density = power_of_two(x * x * all(-0.5F * kLog2OfE)) * all(0.398942280F);
  const Vector t = all(1) / hn::MulAdd(hn::Abs(x), all(0.2316419F), all(1));
  Vector sum = all(1.330274429F);
  for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F})
    sum = hn::MulAdd(sum, t, all(term));
  const Vector tail = sum * t * density;
  return {hn::IfThenElse(x < hn::Zero(kTag), tail, all(1) - tail), density};
}

HWY_INLINE Vector gelu_of(Vector x) { return x * normal_at(x).below; }

void gelu(const float* input, float* output, int64_t count) {
  for_each_part(count, [&](auto part) HWY_ATTR { part.store(gelu_of(part.load(input)), output); });
}

void gelu_back(const float* input, const float* gradient, float* of_input, int64_t count) {
  for_each_part(count, [&](auto part) HWY_ATTR {
    const Vector x = part.load(input);
    const Normal normal = normal_at(x);
    part.store(part.load(gradient) * hn::MulAdd(x, normal.density, normal.below), of_input);
  });
}
