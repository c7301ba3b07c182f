#include "host/kernels/arithmetic.hpp"

#include "host/kernels/onednn.hpp"
#include "host/kernels/simd/simd.hpp"

#ifdef __x86_64__
#define TK_CPU(question, name) (__builtin_cpu_##question(name) != 0)
#else
#define TK_CPU(question, name) false
#endif

namespace toolkit::kernels {

namespace {

bool has(dnnl_cpu_isa_t isa) {
  // Each instruction set has the bits of those that it includes. ONEDNN_MAX_CPU_ISA lowers it.
  return onednn::is_installed() && (TK_DNNL(get_effective_cpu_isa)() & isa) == isa;
}

/// AMD's Zen 5 can start two additions beside two multiply-adds, each of 512 bits.
bool has_idle_adders() { return TK_CPU(is, "amd") && TK_CPU(supports, "avx512vp2intersect"); }

}  // namespace

bool serves(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kFloat32) return true;
  if (arithmetic == Arithmetic::kBFloat16) return has(dnnl_cpu_isa_avx512_core_bf16);
  return has(dnnl_cpu_isa_avx512_core_vnni) || has(dnnl_cpu_isa_avx2_vnni);
}

bool has_matrix_units() { return TK_CPU(supports, "amx-bf16"); }

bool multiplies_pairs() {
  return best_simd() != nullptr && simd().multiply_pairs != nullptr &&
         TK_CPU(supports, "avx512bf16");
}

std::atomic<bool>& balances_products() {
  static std::atomic<bool> balances = has_idle_adders();
  return balances;
}

}  // namespace toolkit::kernels
