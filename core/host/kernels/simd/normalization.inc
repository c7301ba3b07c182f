// Batch normalisation, pixel by pixel. Part of simd.cpp. Arguments are copied so that the compiler
// knows that no store changes them.

/// How far ahead of a row memory is fetched. The processor's own fetching stops at each page.
constexpr int64_t kFetchAhead = 512;

template <class Part>
HWY_INLINE Vector stream(ConstRows rows, int64_t row, Part part) {
  fetch(rows[row] + part.at + kFetchAhead);
  return part.load(rows[row]);
}

void add_moments(ConstRows input, int64_t rows, int64_t channels, const float* origin, Rows sums) {
  // A few rows are summed in registers, so that no sum waits for its own store.
  constexpr int64_t kRowsAtOnce = 8;
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    for_each_part(channels, [&](auto part) HWY_ATTR {
      Vector sum = hn::Zero(kTag);
      Vector squares = hn::Zero(kTag);
      for (int64_t row = first; row < std::min(first + kRowsAtOnce, rows); ++row) {
        const Vector difference = stream(input, row, part) - part.load(origin);
        sum = sum + difference;
        squares = hn::MulAdd(difference, difference, squares);
      }
      add_to(sums[0], part, sum);
      add_to(sums[1], part, squares);
    });
  }
}

template <class Part>
HWY_INLINE Vector centred(const Normalization& norm, int64_t row, Part part) {
  return stream(norm.input, row, part) - part.load(norm.mean);
}

template <class Part>
HWY_INLINE Vector unactivated(const Normalization& norm, int64_t row, Part part, Vector offset) {
  // An explicit fused product, so that the way back finds the very same value.
  Vector x = hn::MulAdd(offset, part.load(norm.scale), part.load(norm.finish.bias));
  if (norm.finish.addend.data != nullptr) x = x + stream(norm.finish.addend, row, part);
  return x;
}

template <class Part>
HWY_INLINE Vector normalized(const Normalization& norm, int64_t row, Part part, Vector offset) {
  return activate(norm.finish.activation, unactivated(norm, row, part, offset));
}

void normalize(const Normalization& normalization, Rows output) {
  const Normalization norm = normalization;
  for (int64_t row = 0; row < norm.rows; ++row) {
    for_each_part(norm.channels, [&](auto part) HWY_ATTR {
      fetch(output[row] + part.at + kFetchAhead);
      part.store(normalized(norm, row, part, centred(norm, row, part)), output[row]);
    });
  }
}

/// The gradient before the activation.
template <class Part>
HWY_INLINE Vector passed_gradient(const NormalizationGradient& back, bool activated, int64_t row,
                                  Part part, Vector offset) {
  const Vector gradient = stream(back.gradient, row, part);
  if (!activated) return gradient;
  const Activation& activation = back.forward.finish.activation;
  if (activation.silu) {
    const Vector x = unactivated(back.forward, row, part, offset);
    const Vector gate = sigmoid(x);
    return gradient * gate * hn::MulAdd(x, all(1) - gate, all(1));
  }
  const Vector output = back.output.data != nullptr ? stream(back.output, row, part)
                                                    : normalized(back.forward, row, part, offset);
  const Vector below = activation.slope > 0 ? gradient * all(activation.slope) : hn::Zero(kTag);
  return hn::IfThenElse(output <= all(activation.low), below,
                        hn::IfThenZeroElse(output >= all(activation.high), gradient));
}

void add_gradient_moments(const NormalizationGradient& given, Rows sums, Rows passed) {
  const NormalizationGradient back = given;
  const bool activated = back.forward.finish.activation.changes_anything();
  for (int64_t row = 0; row < back.forward.rows; ++row) {
    for_each_part(back.forward.channels, [&](auto part) HWY_ATTR {
      const Vector offset = centred(back.forward, row, part);
      const Vector gradient = passed_gradient(back, activated, row, part, offset);
      add_to(sums[0], part, gradient);
      add_to(sums[1], part, gradient * offset);
      if (passed.data != nullptr) part.store(gradient, passed[row]);
    });
  }
}

void normalize_back(const NormalizationGradient& given, ConstRows line, Rows to) {
  const NormalizationGradient back = given;
  const bool activated = back.forward.finish.activation.changes_anything();
  for (int64_t row = 0; row < back.forward.rows; ++row) {
    for_each_part(back.forward.channels, [&](auto part) HWY_ATTR {
      const Vector offset = centred(back.forward, row, part);
      const Vector gradient = passed_gradient(back, activated, row, part, offset);
      const Vector shared = hn::MulAdd(offset, part.load(line[1]), part.load(line[0]));
      fetch(to[row] + part.at + kFetchAhead);
      part.store(hn::MulAdd(gradient, part.load(back.forward.scale), shared), to[row]);
    });
  }
}
