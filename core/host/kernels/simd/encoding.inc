// Between floats and bfloat16 or uint8. Part of simd.cpp.

constexpr hn::RebindToSigned<decltype(kTag)> kIntegers;
constexpr hn::RebindToUnsigned<decltype(kTag)> kBits;
template <class Code>
constexpr hn::Rebind<Code, decltype(kTag)> kCodes;

/// Rows are decoded a few thousand numbers at a time, and the next are fetched meanwhile.
constexpr int64_t kCodesAhead = 4096;

/// The bits of the nearest bfloat16, or of the even one of two, in the upper half. NaN stays NaN.
HWY_INLINE auto rounded_to_bfloat16(Vector x) {
  const auto bits = hn::BitCast(kBits, x);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kBits, 1));
  return hn::IfThenElse(hn::RebindMask(kBits, hn::IsNaN(x)), hn::Set(kBits, 0x7FC00000),
                        bits + odd + hn::Set(kBits, 0x7FFF));
}

/// As for_each_part, but a row's last vector overlaps the one before, unless it is the only one.
template <class Body>
HWY_INLINE void for_each_overlapping_part(int64_t length, const Body& body) {
  if (length < kLanes) return body(Tail{0, hn::FirstN(kTag, length)});
  for (int64_t at = 0; at + kLanes < length; at += kLanes) body(Whole{at});
  body(Whole{length - kLanes});
}

/// Whether floats of that pitch and their codes can each be taken for one long row.
HWY_INLINE bool lie_in_one_row(int64_t pitch, const CodedRows& codes, int64_t columns) {
  const int64_t bytes = codes.arithmetic == Arithmetic::kBFloat16 ? 2 : 1;
  return pitch == columns && codes.pitch == columns * bytes && codes.smoothing == nullptr;
}

template <class Code, class Coder>
HWY_INLINE void encode_as(ConstRows from, const CodedRows& to, int64_t rows, int64_t columns,
                          const Coder& code_of) {
  for (int64_t row = 0; row < rows; ++row) {
    Code* const codes = reinterpret_cast<Code*>(to.data + row * to.pitch);
    for_each_overlapping_part(columns, [&](auto part) HWY_ATTR {
      const auto coded = hn::DemoteTo(kCodes<Code>, code_of(part, part.load(from[row])));
      if constexpr (std::is_same_v<decltype(part), Whole>) {
        hn::StoreU(coded, kCodes<Code>, codes + part.at);
      } else {
        Code whole[kLanes];
        hn::StoreU(coded, kCodes<Code>, whole);
        std::copy_n(whole, columns, codes);
      }
    });
  }
}

void encode(ConstRows from, const CodedRows& given, int64_t rows, int64_t columns) {
  const CodedRows to = given;
  if (lie_in_one_row(from.pitch, to, columns)) columns *= std::exchange(rows, 1);
  if (to.arithmetic == Arithmetic::kBFloat16) {
    return encode_as<uint16_t>(from, to, rows, columns, [](auto /*part*/, Vector x) HWY_ATTR {
      return hn::BitCast(kIntegers, hn::ShiftRight<16>(rounded_to_bfloat16(x)));
    });
  }
  const Vector factor = all(1 / to.scale);
  encode_as<uint8_t>(from, to, rows, columns, [&](auto part, Vector x) HWY_ATTR {
    if (to.smoothing != nullptr) x = x / part.load(to.smoothing);
    return hn::NearestInt(hn::Min(hn::MulAdd(x, factor, all(to.zero_point)), all(255)));
  });
}

template <class Code, class Decoder>
HWY_INLINE void decode_from(const CodedRows& from, Rows to, int64_t rows, int64_t columns,
                            const Decoder& value_of) {
  for (int64_t row = 0; row < rows; ++row) {
    const Code* codes = reinterpret_cast<const Code*>(from.data + row * from.pitch);
    Code whole[kLanes]{};
    if (columns < kLanes) codes = std::copy_n(codes, columns, whole) - columns;
    for_each_overlapping_part(columns, [&](auto part) HWY_ATTR {
      __builtin_prefetch(codes + part.at + kCodesAhead, 0, 2);
      part.store(value_of(hn::PromoteTo(kIntegers, hn::LoadU(kCodes<Code>, codes + part.at))),
                 to[row]);
    });
  }
}

void decode(const CodedRows& given, Rows to, int64_t rows, int64_t columns) {
  const CodedRows from = given;
  if (lie_in_one_row(to.pitch, from, columns)) columns *= std::exchange(rows, 1);
  if (from.arithmetic == Arithmetic::kBFloat16) {
    return decode_from<uint16_t>(from, to, rows, columns, [](auto codes) HWY_ATTR {
      return hn::BitCast(kTag, hn::ShiftLeft<16>(codes));
    });
  }
  decode_from<uint8_t>(from, to, rows, columns, [&](auto codes) HWY_ATTR {
    return (hn::ConvertTo(kTag, codes) - all(from.zero_point)) * all(from.scale);
  });
}

/// From the upper halves of two vectors' bits.
template <class Bits>
HWY_INLINE Vector paired(Bits first, Bits second) {
  return hn::BitCast(
      kTag, hn::Or(hn::ShiftRight<16>(first), hn::And(second, hn::Set(kBits, 0xFFFF0000))));
}

void pair_rows(ConstRows from, Rows to, int64_t rows, int64_t columns, int64_t distance) {
  for (int64_t group = 0; group < rows; group += 2 * distance) {
    for (int64_t first = group; first < group + distance; ++first) {
      for_each_part(columns, [&](auto part) HWY_ATTR {
        const auto bits = [&](int64_t row) HWY_ATTR {
          return rounded_to_bfloat16(row < rows ? part.load(from[row]) : hn::Zero(kTag));
        };
        part.store(paired(bits(first), bits(first + distance)), to[first - group / 2]);
      });
    }
  }
}

void pair_columns(ConstRows from, Rows to, int64_t rows, int64_t columns) {
  for (int64_t row = 0; columns % 2 == 1 && row < rows; ++row) to[row][columns / 2] = 0;
  const CodedRows pairs{reinterpret_cast<uint8_t*>(to.data),
                        to.pitch * int64_t{sizeof(float)},
                        Arithmetic::kBFloat16,
                        1,
                        0,
                        nullptr};
  encode(from, pairs, rows, columns);
}

void copy_coded(const CodedRows& source, const CodedRows& target, int64_t rows, int64_t bytes) {
  const auto [from, to] = std::pair(source, target);
  const auto copy_by = [&]<size_t kBytes>() HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      const auto move = [&](int64_t at) HWY_ATTR {
        std::memcpy(to.data + row * to.pitch + at, from.data + row * from.pitch + at, kBytes);
      };
      for (int64_t at = 0; at + int64_t{kBytes} < bytes; at += kBytes) move(at);
      move(bytes - kBytes);
    }
  };
  if (bytes >= 64) return copy_by.template operator()<64>();
  if (bytes >= 16) return copy_by.template operator()<16>();
  copy_by.template operator()<1>();
}
