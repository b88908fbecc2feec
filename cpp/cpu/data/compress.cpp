#include "cpu/data/compress.hpp"

#include <array>

#include "cpu/runtime/simd.hpp"

#ifdef WOODLOT_X86
#include <immintrin.h>
#endif

namespace woodlot {
namespace {

// Goes on from row i, with `n_right` of those before it on the right.
size_t compress_rest(const Row* rows, const uint16_t* keys, size_t i, size_t n, KeyRule rule,
                     Row* left, Row* right, size_t n_right) {
  for (; i < n; ++i) {
    const Row row = rows[i];
    left[i - n_right] = row;
    right[n_right] = row;
    n_right += rule.goes_right(keys[i]);
  }
  return n_right;
}

#ifdef WOODLOT_X86
[[WOODLOT_AVX512]] size_t compress_avx512(const Row* rows, const uint16_t* keys, size_t n,
                                          KeyRule rule, Row* left, Row* right) {
  const __m256i shift = _mm256_set1_epi16(rule.shift), last = _mm256_set1_epi16(rule.last);
  size_t i = 0, n_right = 0;
  for (; i + 16 <= n; i += 16) {
    const __m256i key_run = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(keys + i));
    const __mmask16 to_right = _mm256_cmpgt_epu16_mask(_mm256_sub_epi16(key_run, shift), last);
    const __m512i block = _mm512_loadu_si512(rows + i);
    // Compressing straight to memory is slow on AMD.
    _mm512_storeu_si512(left + i - n_right, _mm512_mask_compress_epi32(block, ~to_right, block));
    _mm512_storeu_si512(right + n_right, _mm512_mask_compress_epi32(block, to_right, block));
    n_right += std::popcount(to_right);
  }
  return compress_rest(rows, keys, i, n, rule, left, right, n_right);
}

// For each mask, the positions of its set bits, a byte to each.
constexpr auto kSetBits = [] {
  std::array<uint64_t, 256> lists{};
  for (size_t mask = 0; mask < lists.size(); ++mask) {
    for (int bit = 8; bit-- > 0;) {
      if (mask >> bit & 1) lists[mask] = lists[mask] << 8 | bit;
    }
  }
  return lists;
}();

[[WOODLOT_AVX2]] void store_chosen(__m256i block, unsigned mask, Row* out) {
  const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kSetBits[mask]));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_permutevar8x32_epi32(block, order));
}

[[WOODLOT_AVX2]] size_t compress_avx2(const Row* rows, const uint16_t* keys, size_t n, KeyRule rule,
                                      Row* left, Row* right) {
  const __m128i shift = _mm_set1_epi16(rule.shift);
  const __m256i last = _mm256_set1_epi32(rule.last);
  size_t i = 0, n_right = 0;
  for (; i + 8 <= n; i += 8) {
    const __m128i key_run = _mm_loadu_si128(reinterpret_cast<const __m128i*>(keys + i));
    const __m256i above =
        _mm256_cmpgt_epi32(_mm256_cvtepu16_epi32(_mm_sub_epi16(key_run, shift)), last);
    const unsigned to_right = _mm256_movemask_ps(_mm256_castsi256_ps(above));
    const __m256i block = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(rows + i));
    store_chosen(block, to_right ^ 255, left + i - n_right);
    store_chosen(block, to_right, right + n_right);
    n_right += std::popcount(to_right);
  }
  return compress_rest(rows, keys, i, n, rule, left, right, n_right);
}
#endif

}  // namespace

size_t compress_rows(const Row* rows, const uint16_t* keys, size_t n, KeyRule rule, Row* left,
                     Row* right) {
#ifdef WOODLOT_X86
  if (n >= 16 && g_simd == Simd::avx512) return compress_avx512(rows, keys, n, rule, left, right);
  if (n >= 16 && g_simd == Simd::avx2) return compress_avx2(rows, keys, n, rule, left, right);
#endif
  return compress_rest(rows, keys, 0, n, rule, left, right, 0);
}

}  // namespace woodlot
