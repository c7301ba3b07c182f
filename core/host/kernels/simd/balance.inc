// Scales the sides of a matrix product for its balanced method. Part of simd.cpp.
//
// A balanced product uses Winograd's identity of 1968 for two of every four steps of its depth:
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1.
// The last two terms are summed once for each row and each column, so two additions take the place
// of a multiplication. That pays where a processor's adders would otherwise stand idle. The sums
// lose no digits only if a and b are of one size, so rows and columns are scaled to an RMS of 1.

/// Keeps a row of zeros from a division by zero.
constexpr float kLeastSquare = 1e-30F;

/// Several rows at once, so that no sum waits for the one before.
template <int kRows>
HWY_INLINE void balance_some_rows(ConstRows from, Rows to, int64_t depth, Balance* balances) {
  const auto first_of_four = hn::RebindMask(
      kTag, hn::And(hn::Iota(kIntegers, 0), hn::Set(kIntegers, 3)) == hn::Zero(kIntegers));
  const int64_t paired = depth / 4 * 4;
  Vector squares[kRows];
  Vector pairs[kRows];
  unrolled<kRows>([&](int row) TK_UNROLLED { squares[row] = pairs[row] = hn::Zero(kTag); });
  for_each_part(paired, [&](auto part) TK_UNROLLED {
    unrolled<kRows>([&](int row) TK_UNROLLED {
      const Vector x = part.load(from[row]);
      squares[row] = hn::MulAdd(x, x, squares[row]);
      pairs[row] = hn::MulAdd(x, hn::Shuffle2301(x), pairs[row]);
    });
  });
  const Vector share = all(1 / static_cast<float>(paired));
  Vector scales[kRows];
  unrolled<kRows>([&](int row) TK_UNROLLED {
    const Vector size =
        hn::Sqrt(hn::Max(hn::SumOfLanes(kTag, squares[row]) * share, all(kLeastSquare)));
    scales[row] = all(1) / size;
    const Vector pair = hn::SumOfLanes(kTag, hn::IfThenElseZero(first_of_four, pairs[row]));
    balances[row] = {hn::GetLane(size), -hn::GetLane(pair * scales[row] * scales[row])};
  });
  for_each_part(depth, [&](auto part) TK_UNROLLED {
    unrolled<kRows>([&](int row)
                        TK_UNROLLED { part.store(part.load(from[row]) * scales[row], to[row]); });
  });
}

void balance_rows(ConstRows from, Rows to, int64_t rows, int64_t depth, Balance* balances) {
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4)
    balance_some_rows<4>(from.from(row), to.from(row), depth, balances + row);
  for (; row < rows; ++row)
    balance_some_rows<1>(from.from(row), to.from(row), depth, balances + row);
}

void balance_columns(Rows right, int64_t depth, int64_t columns, Rows balances) {
  for (Whole part{0}; part.at < columns; part.at += kLanes) {
    Vector squares = hn::Zero(kTag);
    for (int64_t step = 0; step < depth; ++step)
      squares = hn::MulAdd(part.load(right[step]), part.load(right[step]), squares);
    const Vector factor =
        hn::Sqrt(hn::Max(squares / all(static_cast<float>(depth)), all(kLeastSquare)));
    for (int64_t step = 0; step < depth; ++step)
      part.store(part.load(right[step]) / factor, right[step]);
    Vector offset = hn::Zero(kTag);
    for (int64_t step = 0; step + 4 <= depth; step += 4)
      offset = hn::NegMulAdd(part.load(right[step]), part.load(right[step + 1]), offset);
    part.store(factor, balances[0]);
    part.store(offset, balances[1]);
  }
}
