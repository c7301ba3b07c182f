// The matrix product under every convolution. Part of simd.cpp.

constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;

enum class Method : uint8_t { kPlain, kBalanced, kStretches, kPairs };

/// Of the block of sums that stays in registers, of which AVX-512 has 32 and AVX2 16.
constexpr int block_rows(Method method, int vectors) {
  if (method == Method::kBalanced) return kLanes == 16 ? (vectors == 4 ? 5 : 7) : 4;
  return vectors * 2 <= kPanelVectors ? 8 : 6;
}
constexpr int kMostBlockRows = 8;

HWY_NOINLINE void finish_block(const Product& product, int64_t first, int64_t rows,
                               ConstRows sums) {
  const Finish finish = product.finish;
  const Rows out = product.out;
  const bool accumulate = product.accumulate;
  for_each_part(product.columns, [&](auto part) HWY_ATTR {
    for (int64_t row = first; row < first + rows; ++row) {
      Vector sum = hn::Load(kTag, sums[row - first] + part.at);
      if (accumulate) sum = sum + part.load(out[row]);
      sum = finished(finish, row, part, sum);
      part.store(finish.activation.gelu ? gelu_of(sum) : sum, out[row]);
    }
  });
}

/// How much of a Finish is done while the sums are in registers.
enum class Ending : uint8_t { kSums, kRelu, kNone };

template <Method kMethod>
HWY_INLINE Vector multiply_add(Vector left, Vector right, Vector sum) {
  if constexpr (kMethod != Method::kPairs) return hn::MulAdd(left, right, sum);
  // This Highway has no instruction set with it, and so the compiler may not know of it either.
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
  return sum;
}

template <Method kMethod, int kRows, int kVectors>
struct Sums {
  Vector at[kRows][kVectors];

  /// Sets each to value(row, column, the sum).
  template <class Value>
  HWY_INLINE void update(const Value& value) {
    unrolled<kRows * kVectors>([&](int index) TK_UNROLLED {
      Vector& sum = at[index / kVectors][index % kVectors];
      sum = value(index / kVectors, index % kVectors * kLanes, sum);
    });
  }

  HWY_INLINE void add(ConstRows more) {
    update([&](int row, int64_t column, Vector sum)
               TK_UNROLLED { return sum + hn::LoadU(kTag, more[row] + column); });
  }

  /// GCC would otherwise read all rows' factors first, and run out of registers.
  HWY_INLINE void end_row(int row) {
    asm volatile("" : "+v"(at[row][0].raw) : : "memory");
    asm volatile("" : "+v"(at[row][kVectors - 1].raw) : : "memory");
  }

  HWY_INLINE void add_step(ConstRows left, const float* right) {
    Vector factors[kVectors];
    unrolled<kVectors>([&](int v)
                           TK_UNROLLED { factors[v] = hn::LoadU(kTag, right + v * kLanes); });
    unrolled<kRows>([&](int row) TK_UNROLLED {
      const Vector factor = all(*left[row]);
      unrolled<kVectors>([&](int v) TK_UNROLLED {
        at[row][v] = multiply_add<kMethod>(factor, factors[v], at[row][v]);
      });
      end_row(row);
    });
  }

  HWY_INLINE void add_pair_of_steps(ConstRows left, ConstRows right) {
    Vector first[kVectors];
    Vector second[kVectors];
    unrolled<kVectors>([&](int v) TK_UNROLLED {
      first[v] = hn::LoadU(kTag, right[0] + v * kLanes);
      second[v] = hn::LoadU(kTag, right[1] + v * kLanes);
    });
    unrolled<kRows>([&](int row) TK_UNROLLED {
      const Vector a0 = all(left[row][0]);
      const Vector a1 = all(left[row][1]);
      unrolled<kVectors>([&](int v) TK_UNROLLED {
        at[row][v] = hn::MulAdd(a0 + second[v], a1 + first[v], at[row][v]);
      });
      end_row(row);
    });
  }

  /// Both fetch one line from `ahead` for each step of the depth.
  HWY_INLINE void sum_plainly(const Product& product, int64_t first, const float* ahead) {
    update([](int, int64_t, Vector) TK_UNROLLED { return hn::Zero(kTag); });
    ConstRows left = product.left.from(first);
    ConstRows right = product.right;
    const int64_t left_step = product.left_step;
    const float* const end = ahead + product.depth * kLine;
#pragma GCC unroll 2
    for (; ahead != end; ahead += kLine, left.data += left_step, right.data += right.pitch) {
      fetch(ahead);
      add_step(left, right.data);
    }
  }

  HWY_INLINE void sum_stretches(const Product& product, int64_t first) {
    update([](int, int64_t, Vector) TK_UNROLLED { return hn::Zero(kTag); });
    const ConstRows rows = product.left.from(first);
    for (const Stretch& stretch : product.stretches) {
      ConstRows left{rows.data + stretch.left, rows.pitch};
      fetch(left[2 * kRows], kRows * left.pitch);  // For the block after the next.
      const float* right = product.right[stretch.right];
      const float* const end = left.data + stretch.steps;
      for (; left.data != end; ++left.data, right += kVectors * kLanes) add_step(left, right);
    }
  }

  HWY_INLINE void sum_balanced(const Product& product, int64_t first, const float* ahead) {
    const Balance* const rows = product.of_rows + first;
    const ConstRows columns = product.of_columns;
    update([&](int row, int64_t column, Vector) TK_UNROLLED {
      return all(rows[row].offset) + hn::LoadU(kTag, columns[1] + column);
    });
    ConstRows left = product.left.from(first);
    ConstRows right{product.right.data, kVectors * kLanes};
    const float* const end = left.data + product.depth;
    for (; left.data + 4 <= end; left.data += 4, right.data = right[4], ahead += 4 * kLine) {
      unrolled<4>([&](int line) TK_UNROLLED { fetch(ahead + line * kLine); });
      add_pair_of_steps(left, right);
      add_step({left.data + 2, left.pitch}, right[2]);
      add_step({left.data + 3, left.pitch}, right[3]);
    }
    for (; left.data != end; ++left.data, right.data = right[1]) add_step(left, right.data);
    update([&](int row, int64_t column, Vector sum) TK_UNROLLED {
      return sum * all(rows[row].factor) * hn::LoadU(kTag, columns[0] + column);
    });
  }
};

template <Method kMethod, int kRows, int kVectors>
HWY_NOINLINE void multiply_block(const Product& product, int64_t first, const float* ahead,
                                 Ending ending) {
  const Rows out = product.out.from(first);
  const ConstRows addend = product.finish.addend.from(first);
  unrolled<kRows>([&](int row) TK_UNROLLED {
    unrolled<kVectors>([&](int v) TK_UNROLLED {
      fetch(out[row] + v * kLanes);
      if (addend.data != nullptr) fetch(addend[row] + v * kLanes);
    });
  });
  Sums<kMethod, kRows, kVectors> sums{};
  if constexpr (kMethod == Method::kBalanced) {
    sums.sum_balanced(product, first, ahead);
  } else if constexpr (kMethod == Method::kStretches) {
    sums.sum_stretches(product, first);
  } else {
    sums.sum_plainly(product, first, ahead);
  }

  HWY_ALIGN float spilled[kRows * kVectors * kLanes];
  const Rows to = ending == Ending::kNone ? Rows{spilled, kVectors * kLanes} : out;
  if (ending != Ending::kNone) {
    if (product.accumulate) sums.add(out.read_only());
    if (product.finish.bias != nullptr) sums.add({product.finish.bias, 0});
    if (addend.data != nullptr) sums.add(addend);
  }
  if (ending == Ending::kRelu) {
    const Vector scale = all(product.finish.activation.scale);
    const Vector shift = all(product.finish.activation.shift);
    sums.update([&](int, int64_t, Vector sum) TK_UNROLLED {
      return hn::MulAdd(hn::IfThenZeroElse(sum < hn::Zero(kTag), sum), scale, shift);
    });
  }
  sums.update([&](int row, int64_t column, Vector sum) TK_UNROLLED {
    hn::StoreU(sum, kTag, to[row] + column);
    return sum;
  });
  if (ending == Ending::kNone) finish_block(product, first, kRows, to.read_only());
}

using BlockKernel = void (*)(const Product&, int64_t, const float*, Ending);

template <Method kMethod, int... kIndex>
constexpr auto block_kernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array<BlockKernel, sizeof...(kIndex)>{
      multiply_block<kMethod,
                     std::min(kIndex % kMostBlockRows + 1,
                              block_rows(kMethod, kIndex / kMostBlockRows + 1)),
                     kIndex / kMostBlockRows + 1>...};
}

Ending ending_of(const Product& product) {
  if (product.columns % kLanes != 0) return Ending::kNone;
  const Activation& activation = product.finish.activation;
  if (activation == Activation{.low = 0, .scale = activation.scale, .shift = activation.shift})
    return Ending::kRelu;
  return activation.changes_anything() ? Ending::kNone : Ending::kSums;
}

template <Method kMethod>
void multiply_by(const Product& product) {
  static constexpr auto kKernels =
      block_kernels<kMethod>(std::make_integer_sequence<int, kMostBlockRows * kPanelVectors>());
  const int vectors = static_cast<int>((product.columns - 1) / kLanes) + 1;
  const BlockKernel* kernels = kKernels.data() + (vectors - 1) * kMostBlockRows;
  const int64_t most = block_rows(kMethod, vectors);
  const Ending ending = ending_of(product);
  auto [soon, later] = product.ahead;
  const int64_t blocks = (product.rows + most - 1) / most;
  for (int64_t first = 0, block = 0; block < blocks; ++block) {
    // A block of few rows would leave the multipliers idle, so the blocks share the rows evenly.
    const int64_t rows = product.rows / blocks + (block < product.rows % blocks ? 1 : 0);
    if (soon.empty()) std::swap(soon, later);
    kernels[rows - 1](product, first, soon.empty() ? product.right.data : soon.data(), ending);
    soon = soon.subspan(std::min<size_t>(soon.size(), product.depth * kLine));
    first += rows;
  }
}

void multiply(const Product& product) {
  (product.of_columns.data != nullptr ? multiply_by<Method::kBalanced>
                                      : multiply_by<Method::kPlain>)(product);
}
