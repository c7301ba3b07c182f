#pragma once

#include <atomic>
#include <cstdint>

namespace toolkit::kernels {

/// The type in which a convolution or a linear layer multiplies. Sums always have 32 bits.
enum class Arithmetic : uint8_t { kFloat32, kBFloat16, kInt8 };

/// Whether this processor has instructions for it: AVX-512 BF16 or AMX, or VNNI; and whether
/// oneDNN, whose kernels use them, is installed.
bool serves(Arithmetic arithmetic);

/// Whether it has AMX.
bool has_matrix_units();

/// Whether the host's own kernels can multiply in bfloat16, which they do without oneDNN.
bool multiplies_pairs();

/// Whether the weights that are packed from now on are balanced (see simd/balance.inc). That is
/// right on any processor, and at first true on those where it is quicker.
std::atomic<bool>& balances_products();

}  // namespace toolkit::kernels
