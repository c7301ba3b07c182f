#pragma once

/// Compiles a function of plain loops for AVX2 and AVX-512 too, to be chosen at load time. Its
/// plugin must link plugin_vectorized, with whose flags all versions give the same results.
#ifdef __x86_64__
#define TK_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "avx2", "default")))
#else
#define TK_VECTORIZED
#endif
