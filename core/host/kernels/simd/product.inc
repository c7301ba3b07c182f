// The matrix product under every convolution. Part of simd.cpp.

// The block of sums that stays in registers: 24 of AVX-512's 32, or 12 of AVX2's 16.
constexpr int kBlockRows = 6;
constexpr int kPanelVectors = kLanes == 16 ? 4 : 2;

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

/// Fetches one line from `ahead` for each step of the depth.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_block(const Product& product, int64_t first, const float* ahead,
                                 bool plain) {
  Vector sums[kRows][kVectors];
  const Rows out = product.out.from(first);
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = hn::Zero(kTag);
      fetch(out[row] + v * kLanes);
    }
    if (product.finish.addend.data != nullptr)
      fetch(product.finish.addend[first + row], kVectors * kLanes);
  }

  ConstRows left = product.left.from(first);
  const float* right = product.right.data;
  const int64_t left_step = product.left_step;
  const int64_t right_step = product.right.pitch;
  const float* const end = ahead + product.depth * kLine;
#pragma GCC unroll 2
  for (; ahead != end; ahead += kLine, left.data += left_step, right += right_step) {
    fetch(ahead);
    Vector factors[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) factors[v] = hn::LoadU(kTag, right + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Vector factor = all(*left[row]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[row][v] = hn::MulAdd(factor, factors[v], sums[row][v]);
    }
  }

  HWY_ALIGN float spilled[kRows * kVectors * kLanes];
  const Rows to = plain ? out : Rows{spilled, kVectors * kLanes};
  const auto add = [&](ConstRows more) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[row][v] = sums[row][v] + hn::LoadU(kTag, more[row] + v * kLanes);
    }
  };
  if (plain && product.accumulate) add(out.read_only());
  if (plain && product.finish.bias != nullptr) add({product.finish.bias, 0});
  if (plain && product.finish.addend.data != nullptr) add(product.finish.addend.from(first));
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[row][v], kTag, to[row] + v * kLanes);
  }
  if (!plain) finish_block(product, first, kRows, to.read_only());
}

using BlockKernel = void (*)(const Product&, int64_t, const float*, bool);

template <int... kIndex>
constexpr auto block_kernels(std::integer_sequence<int, kIndex...> /*indices*/) {
  return std::array<BlockKernel, sizeof...(kIndex)>{
      multiply_block<kIndex % kBlockRows + 1, kIndex / kBlockRows + 1>...};
}

void multiply(const Product& product) {
  static constexpr auto kKernels =
      block_kernels(std::make_integer_sequence<int, kBlockRows * kPanelVectors>());
  const BlockKernel* kernels = kKernels.data() + (product.columns - 1) / kLanes * kBlockRows;
  const bool plain = product.columns % kLanes == 0 && !product.finish.activation.changes_anything();
  auto [soon, later] = product.ahead;
  for (int64_t first = 0; first < product.rows;) {
    // A block of one or two rows would leave the multipliers idle, so the last two share evenly.
    const int64_t left = product.rows - first;
    const int64_t rows = left <= kBlockRows      ? left
                         : left < 2 * kBlockRows ? (left + 1) / 2
                                                 : kBlockRows;
    if (soon.empty()) std::swap(soon, later);
    kernels[rows - 1](product, first, soon.empty() ? product.right.data : soon.data(), plain);
    soon = soon.subspan(std::min<size_t>(soon.size(), product.depth * kLine));
    first += rows;
  }
}
