#pragma once

/// Compiles a function of plain loops for AVX2 too, to be chosen at load time. Both versions give
/// the same results, since neither fuses a product with a sum. Its plugin needs -O3.
#ifdef __x86_64__
#define TK_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define TK_VECTORIZED
#endif
