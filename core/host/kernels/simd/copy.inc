// Moving matrices about. Part of simd.cpp.

void copy(ConstRows from, Rows to, int64_t rows, int64_t columns) {
  // The processor does not foresee rows that are short and far apart.
  const int64_t ahead = columns > 128 ? 2 : 8;
  for (int64_t row = 0; row < rows; ++row) {
    for_each_part(columns, [&](auto part) HWY_ATTR {
      fetch(from[row + ahead] + part.at);
      part.store(part.load(from[row]), to[row]);
    });
  }
}

HWY_INLINE void transpose_square(ConstRows from, Rows to) {
  constexpr hn::FixedTag<float, 4> kFour;
  const auto a = hn::LoadU(kFour, from[0]);
  const auto b = hn::LoadU(kFour, from[1]);
  const auto c = hn::LoadU(kFour, from[2]);
  const auto d = hn::LoadU(kFour, from[3]);
  const auto low_ac = hn::InterleaveLower(kFour, a, c);
  const auto low_bd = hn::InterleaveLower(kFour, b, d);
  const auto high_ac = hn::InterleaveUpper(kFour, a, c);
  const auto high_bd = hn::InterleaveUpper(kFour, b, d);
  hn::StoreU(hn::InterleaveLower(kFour, low_ac, low_bd), kFour, to[0]);
  hn::StoreU(hn::InterleaveUpper(kFour, low_ac, low_bd), kFour, to[1]);
  hn::StoreU(hn::InterleaveLower(kFour, high_ac, high_bd), kFour, to[2]);
  hn::StoreU(hn::InterleaveUpper(kFour, high_ac, high_bd), kFour, to[3]);
}

void transpose(ConstRows from, Rows to, int64_t rows, int64_t columns) {
  const int64_t whole_rows = rows / 4 * 4;
  const int64_t whole_columns = columns / 4 * 4;
  // In bands, so that whole cache lines are written while they are at hand.
  for (int64_t band = 0; band < whole_rows; band += kLine) {
    const int64_t band_end = std::min(band + kLine, whole_rows);
    for (int64_t column = 0; column < whole_columns; column += 4) {
      for (int64_t row = band; row < band_end; row += 4) {
        fetch(from[row + kLine + column / 4 % 4] + column);
        transpose_square(from.from(row, column), to.from(column, row));
      }
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
      to[column][row] = from[row][column];
  }
}
