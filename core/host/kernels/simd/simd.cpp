// Highway compiles this file once for each instruction set, and with it the .inc files.
#include "host/kernels/simd/simd.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "host/kernels/simd/simd.cpp"
#include <hwy/foreach_target.h>
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace toolkit::kernels::HWY_NAMESPACE {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
namespace {

#include "host/kernels/simd/vectors.inc"
// The others build on that one.
#include "host/kernels/simd/encoding.inc"
#include "host/kernels/simd/transformer.inc"
// And the rest on these.
#include "host/kernels/simd/balance.inc"
#include "host/kernels/simd/blend.inc"
#include "host/kernels/simd/copy.inc"
#include "host/kernels/simd/depthwise.inc"
#include "host/kernels/simd/normalization.inc"
#include "host/kernels/simd/optimizer.inc"
#include "host/kernels/simd/product.inc"
#include "host/kernels/simd/winograd.inc"

constexpr Simd kTable{.lanes = kLanes,
                      .panel = kPanelVectors * kLanes,
                      .multiply = multiply,
                      .multiply_stretches = multiply_by<Method::kStretches>,
                      .multiply_pairs = kLanes == 16 ? multiply_by<Method::kPairs> : nullptr,
                      .balance_rows = balance_rows,
                      .balance_columns = balance_columns,
                      .copy = copy,
                      .transpose = transpose,
                      .encode = encode,
                      .decode = decode,
                      .pair_rows = pair_rows,
                      .pair_columns = pair_columns,
                      .copy_coded = copy_coded,
                      .input_to_points = input_to_points,
                      .gradient_to_points = gradient_to_points,
                      .points_to_output = points_to_output,
                      .filter_to_points = filter_to_points,
                      .points_to_filter = points_to_filter,
                      .add_moments = add_moments,
                      .normalize = normalize,
                      .add_gradient_moments = add_gradient_moments,
                      .normalize_back = normalize_back,
                      .depthwise = depthwise,
                      .add_depthwise_gradient = add_depthwise_gradient,
                      .max_pool = {max_pool<larger, 0xFF800000>, max_pool<larger_pairs, 0xFF80FF80>,
                                   max_pool<larger_bytes, 0>},
                      .blend = blend,
                      .blend_back = blend_back,
                      .layer_norm = layer_norm,
                      .exponentiate = exponentiate,
                      .divide_by_totals = divide_by_totals,
                      .exponentiate_to_pairs = exponentiate_to_pairs,
                      .softmax_back = softmax_back,
                      .gelu = gelu,
                      .gelu_back = gelu_back,
                      .rmsprop = rmsprop};

}  // namespace

const Simd* table() { return &kTable; }
#else
const Simd* table() { return nullptr; }
#endif

}  // namespace toolkit::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace toolkit::kernels {

HWY_EXPORT(table);

const Simd* best_simd() { return HWY_DYNAMIC_DISPATCH(table)(); }

}  // namespace toolkit::kernels
#endif
