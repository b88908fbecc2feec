#include "cpu/ensemble/leaf_steps.hpp"

#include "cpu/runtime/simd.hpp"

#ifdef WOODLOT_X86
#include <immintrin.h>
#endif

namespace woodlot {
namespace {

#ifdef WOODLOT_X86
constexpr size_t kMostInRegisters = 64;

// A permutation looks up among 16 steps, and a leaf's higher bits choose which. Returns the rows
// done.
[[WOODLOT_AVX512]] size_t add_from_registers(std::span<const double> steps, const uint32_t* leaves,
                                             size_t n, double* scores) {
  alignas(64) double table[kMostInRegisters] = {};
  std::ranges::copy(steps, table);
  for (size_t i = 0; i + 8 <= n; i += 8) {
    const __m256i leaf_run = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(leaves + i));
    const __m512i places = _mm512_maskz_cvtepu32_epi64(0xFF, leaf_run);
    __m512d found[kMostInRegisters / 16];
    for (size_t k = 0; k < std::size(found); ++k) {
      found[k] = _mm512_permutex2var_pd(_mm512_load_pd(table + 16 * k), places,
                                        _mm512_load_pd(table + 16 * k + 8));
    }
    const __mmask8 odd = _mm512_test_epi64_mask(places, _mm512_set1_epi64(16));
    const __mmask8 high = _mm512_test_epi64_mask(places, _mm512_set1_epi64(32));
    const __m512d step = _mm512_mask_blend_pd(high, _mm512_mask_blend_pd(odd, found[0], found[1]),
                                              _mm512_mask_blend_pd(odd, found[2], found[3]));
    _mm512_storeu_pd(scores + i, _mm512_loadu_pd(scores + i) + step);
  }
  return n / 8 * 8;
}
#endif

}  // namespace

void add_steps(std::span<const double> steps, const uint32_t* leaves, size_t n,
               double* __restrict scores) {
  size_t i = 0;
#ifdef WOODLOT_X86
  if (g_simd == Simd::avx512 && steps.size() <= kMostInRegisters)
    i = add_from_registers(steps, leaves, n, scores);
#endif
#pragma GCC unroll 4
  for (; i < n; ++i) scores[i] += steps[leaves[i]];
}

}  // namespace woodlot
