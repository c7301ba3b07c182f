// Layer norm, softmax and GELU. Part of simd.cpp.

constexpr float kLog2OfE = 1.44269504F;

/// 2 to the power of x, for x up to 0, to 2e-7 of itself. It never falls below 2^-60, so that no
/// product with it is denormal. NaN stays NaN. A degree of 3 gives 1e-3, enough for bfloat16.
template <int kDegree = 6>
HWY_INLINE Vector power_of_two(Vector x) {
  constexpr hn::RebindToSigned<decltype(kTag)> kWhole;
  x = hn::IfThenElse(x < all(-60), all(-60), x);
  // Adding this rounds to a whole number, and leaves that number's biased exponent in the last
  // bits.
  const Vector shifter = all(0x1.8p23F + 127);
  const Vector shifted = x + shifter;
  const Vector rest = x - (shifted - shifter);
  // Taylor's series: ln(2)^k / k!
  constexpr float kTerms[]{1,
                           0.693147181F,
                           0.240226507F,
                           5.55041087e-2F,
                           9.61812911e-3F,
                           1.33335581e-3F,
                           1.54035304e-4F};
  Vector sum = all(kTerms[kDegree]);
#pragma GCC unroll 6
  for (int k = kDegree - 1; k >= 0; --k) sum = hn::MulAdd(sum, rest, all(kTerms[k]));
  return sum * hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(kWhole, shifted)));
}

HWY_INLINE Vector only_within(Whole /*part*/, Vector x, Vector /*otherwise*/) { return x; }
HWY_INLINE Vector only_within(Tail part, Vector x, Vector otherwise) {
  return hn::IfThenElse(part.mask, x, otherwise);
}

void layer_norm(const RowNorm& given, ConstRows input, Rows output, int64_t rows) {
  const RowNorm norm = given;
  const Vector share = all(1 / static_cast<float>(norm.channels));
  for (int64_t row = 0; row < rows; ++row) {
    Vector sum = hn::Zero(kTag);
    for_each_part(norm.channels, [&](auto part) HWY_ATTR { sum = sum + part.load(input[row]); });
    const Vector mean = hn::SumOfLanes(kTag, sum) * share;
    sum = hn::Zero(kTag);
    for_each_part(norm.channels, [&](auto part) HWY_ATTR {
      const Vector offset = only_within(part, part.load(input[row]) - mean, hn::Zero(kTag));
      sum = sum + offset * offset;
    });
    const Vector scale =
        all(1) / hn::Sqrt(hn::MulAdd(hn::SumOfLanes(kTag, sum), share, all(norm.epsilon)));
    for_each_part(norm.channels, [&](auto part) HWY_ATTR {
      part.store(hn::MulAdd((part.load(input[row]) - mean) * scale, part.load(norm.weight),
                            part.load(norm.bias)),
                 output[row]);
    });
  }
}

/// Writes each row's largest value to its moments.
HWY_INLINE void find_maxima(const Softmax& task) {
  for (int64_t row = 0; row < task.rows; ++row) {
    const float* const values = task.values[row];
    Vector most = all(values[0]);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      most = hn::Max(most, only_within(part, part.load(values), most));
    });
    task.moments[2 * row] = hn::GetLane(hn::MaxOfLanes(kTag, most));
  }
}

void exponentiate(const Softmax& given) {
  const Softmax task = given;
  const Vector scale = all(task.scale * kLog2OfE);
  find_maxima(task);
  for (int64_t row = 0; row < task.rows; ++row) {
    float* const values = task.values[row];
    const Vector most = all(task.moments[2 * row]);
    Vector total = hn::Zero(kTag);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      const Vector power = power_of_two((part.load(values) - most) * scale);
      part.store(power, values);
      total = total + only_within(part, power, hn::Zero(kTag));
    });
    task.moments[2 * row + 1] = 1 / hn::GetLane(hn::SumOfLanes(kTag, total));
  }
}

void divide_by_totals(const Softmax& given) {
  const Softmax task = given;
  for (int64_t row = 0; row < task.rows; ++row) {
    const Vector share = all(task.moments[2 * row + 1]);
    for_each_part(task.columns, [&](auto part) HWY_ATTR {
      part.store(part.load(task.values[row]) * share, task.values[row]);
    });
  }
}

void exponentiate_to_pairs(const Softmax& given) {
  const Softmax task = given;
  const Vector scale = all(task.scale * kLog2OfE);
  find_maxima(task);
  for (int64_t row = 0; row < task.rows; ++row) {
    float* const values = task.values[row];
    const Vector most = all(task.moments[2 * row]);
    Vector total = hn::Zero(kTag);
    // The total is of the weights as they are cut short, so that cutting them biases nothing.
    const auto weight = [&](auto part) HWY_ATTR {
      const Vector power = power_of_two<3>((part.load(values) - most) * scale);
      const auto bits = hn::And(hn::BitCast(kBits, only_within(part, power, hn::Zero(kTag))),
                                hn::Set(kBits, 0xFFFF0000));
      total = total + hn::BitCast(kTag, bits);
      return bits;
    };
    int64_t at = 0;
    for (; at + 2 * kLanes <= task.columns; at += 2 * kLanes)
      hn::StoreU(paired(weight(Whole{at}), weight(Whole{at + kLanes})), kTag, values + at / 2);
    const auto rest = [&](int64_t from) HWY_ATTR {
      return weight(
          Tail{from, hn::FirstN(kTag, std::clamp<int64_t>(task.columns - from, 0, kLanes))});
    };
    if (at < task.columns) hn::StoreU(paired(rest(at), rest(at + kLanes)), kTag, values + at / 2);
    task.moments[2 * row + 1] = 1 / hn::GetLane(hn::SumOfLanes(kTag, total));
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
#pragma GCC unroll 4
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
