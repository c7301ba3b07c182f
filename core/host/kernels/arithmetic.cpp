#include "host/kernels/arithmetic.hpp"

#include "host/kernels/onednn.hpp"

namespace toolkit::kernels {

bool serves(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kFloat32) return true;
  if (!onednn::is_installed()) return false;
  // Each instruction set has the bits of those that it includes. ONEDNN_MAX_CPU_ISA lowers it.
  const dnnl_cpu_isa_t best = TK_DNNL(get_effective_cpu_isa)();
  const auto has = [best](dnnl_cpu_isa_t isa) { return (best & isa) == isa; };
  if (arithmetic == Arithmetic::kBFloat16) return has(dnnl_cpu_isa_avx512_core_bf16);
  return has(dnnl_cpu_isa_avx512_core_vnni) || has(dnnl_cpu_isa_avx2_vnni);
}

}  // namespace toolkit::kernels
