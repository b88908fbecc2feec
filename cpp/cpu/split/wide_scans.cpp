#include "cpu/split/wide_scans.hpp"

#include "cpu/runtime/simd.hpp"
#include "cpu/split/vectors.hpp"

#ifdef WOODLOT_X86
#include <immintrin.h>
#endif

namespace woodlot {
namespace {

#ifdef WOODLOT_X86
// The running sums of eight terms after `before`, which moves on past them.
[[WOODLOT_AVX512]] inline __m512i running_sums(__m512i terms, __m512i& before) {
  terms += _mm512_maskz_alignr_epi64(0xFE, terms, terms, 7);
  terms += _mm512_maskz_alignr_epi64(0xFC, terms, terms, 6);
  terms += _mm512_maskz_alignr_epi64(0xF0, terms, terms, 4);
  const __m512i sums = terms + before;
  before += _mm512_maskz_permutexvar_epi64(0xFF, _mm512_set1_epi64(7), terms);
  return sums;
}

// Operation for operation, this is score_of_one_value.
[[WOODLOT_AVX512]] int64_t scan_pairs(const int64_t* pairs, int n_bins, bool missing_left,
                                      const int64_t* totals, const CutRules& rules,
                                      double direction) {
  const __m512i even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), odd = even + 1;
  const __m512i bits = _mm512_set1_epi64(rules.layout.count_bits);
  const int64_t count_mask = rules.layout.count(-1), total_value = totals[0],
                total_weight = totals[1];
  // One unsigned comparison says whether both sides have enough.
  const int64_t spare_rows = rules.layout.count(total_weight) - 2 * rules.min_rows;
  const int64_t spare_weight = rules.layout.weight(total_weight) - 2 * rules.min_weight;
  if (spare_rows < 0 || spare_weight < 0) return kNoScore;
  const CutRules limits = rules;
  __m512i value_before = _mm512_set1_epi64(missing_left ? pairs[0] : 0);
  __m512i weight_before = _mm512_set1_epi64(missing_left ? pairs[1] : 0);
  __m512i position = kPositionMask - 2 - even, best = _mm512_set1_epi64(kNoScore);
  for (int bin = 1; bin < n_bins; bin += 8, position -= 16) {
    const unsigned present = _bzhi_u32(0xFFFF, 2 * std::min(8, n_bins - bin));
    const __m512i low = _mm512_maskz_loadu_epi64(present, pairs + 2 * bin);
    const __m512i high = _mm512_maskz_loadu_epi64(present >> 8, pairs + 2 * bin + 8);
    const __m512i weights = _mm512_permutex2var_epi64(low, odd, high);
    const __m512i value = running_sums(_mm512_permutex2var_epi64(low, even, high), value_before);
    const __m512i packed = running_sums(weights, weight_before);
    const __m512i weight = _mm512_maskz_srlv_epi64(0xFF, packed, bits);
    const __m512d a = _mm512_cvtepi64_pd(weight) + limits.l2;
    const __m512d b = _mm512_cvtepi64_pd(limits.layout.weight(total_weight) - weight) + limits.l2;
    const __m512d d = _mm512_cvtepi64_pd(value) * b - _mm512_cvtepi64_pd(total_value - value) * a;
    __mmask8 allowed = _mm512_test_epi64_mask(weights, weights);
    allowed = _mm512_mask_cmple_epu64_mask(allowed, (packed & count_mask) - limits.min_rows,
                                           _mm512_set1_epi64(spare_rows));
    allowed = _mm512_mask_cmple_epu64_mask(allowed, weight - limits.min_weight,
                                           _mm512_set1_epi64(spare_weight));
    if (direction != 0.0) {
      allowed = _mm512_mask_cmp_pd_mask(allowed, d * direction, _mm512_setzero_pd(), _CMP_LE_OQ);
    }
    const __m512i gain = _mm512_castpd_si512(_mm512_maskz_div_pd(allowed, d * d, a * b));
    best = _mm512_mask_max_epi64(best, allowed, best,
                                 ((gain + (kPositionMask + 1) / 2) & ~kPositionMask) | position);
  }
  best = _mm512_maskz_max_epi64(0xFF, best, _mm512_maskz_alignr_epi64(0xFF, best, best, 4));
  best = _mm512_maskz_max_epi64(0xFF, best, _mm512_maskz_alignr_epi64(0xFF, best, best, 2));
  return std::max(best[0], best[1]);
}
#else
int64_t scan_pairs(const int64_t*, int, bool, const int64_t*, const CutRules&, double) {
  std::abort();
}
#endif

// This is score_of_one_value too, without instructions for running sums. The cuts that the rules
// allow are one run of bins. Half of a vector sums the left sides from the start of that run, and
// the other half sums the right sides from its end, since either side gives the same gain.
int64_t scan_from_both_ends(const int64_t* pairs, int n_bins, bool missing_left,
                            const int64_t* totals, const CutRules rules, double direction) {
  const Int64x2* const cells = reinterpret_cast<const Int64x2*>(pairs);
  const auto is_enough = [&](int64_t packed) {
    return (rules.layout.count(packed) >= rules.min_rows) &
           (rules.layout.weight(packed) >= rules.min_weight);
  };
  Int64x2 left = {}, right = {};
  (missing_left ? left : right) = cells[0];
  int64_t low = 0, high = n_bins - 1;
  do {
    if (++low == n_bins) return kNoScore;
    left += cells[low];
  } while (!(is_enough(left[1]) & (cells[low][1] != 0)));
  for (; !is_enough(right[1]); right += cells[high--]) {
    if (high == low) return kNoScore;
  }
  if (low == high) {
    const int64_t value = left[0], weight = left[1];
    return score_of_one_value(0, low, {&value, 0, totals[0]}, {&weight, 0, totals[1]}, rules,
                              direction);
  }

  // A cut after an empty bin repeats the one before it, which wins the tie.
  const double total_weight = small_to_double(rules.layout.weight(totals[1]));
  const Doublex4 directions = {direction, direction, -direction, -direction};
  Int64x4 position = kPositionMask - 2 * Int64x4{low, low + 1, high, high - 1};
  Int64x4 sums = __builtin_shufflevector(left, right, 0, 1, 2, 3), best = Int64x4{} + kNoScore;
  while (true) {
    const Int64x4 next = sums + __builtin_shufflevector(cells[low + 1], cells[high], 0, 1, 2, 3);
    const Int64x4 value = __builtin_shufflevector(sums, next, 0, 4, 2, 6);
    const auto packed = (Uint64x4)__builtin_shufflevector(sums, next, 1, 5, 3, 7);
    const Doublex4 weight =
        (Doublex4)((packed >> rules.layout.count_bits) + std::bit_cast<uint64_t>(kIntegerShift)) -
        kIntegerShift;
    const Doublex4 a = weight + rules.l2, b = (total_weight - weight) + rules.l2;
    Doublex4 this_side, other_side;
    to_doubles(value, this_side);
    to_doubles(totals[0] - value, other_side);
    const Doublex4 d = this_side * b - other_side * a;
    Int64x4 score =
        (((Int64x4)(d * d / (a * b)) + (kPositionMask + 1) / 2) & ~kPositionMask) | position;
    if (direction != 0.0) score |= d * directions > 0.0;
    best = score > best ? score : best;
    low += 2, high -= 2;
    if (low > high) break;
    sums = next + __builtin_shufflevector(cells[low], cells[high + 1], 0, 1, 2, 3);
    position += Int64x4{-4, -4, 4, 4};
  }
  return std::max(std::max(best[0], best[1]), std::max(best[2], best[3]));
}

}  // namespace

int64_t best_of_all_bins(const int64_t* pairs, int n_bins, bool missing_left, const int64_t* totals,
                         const CutRules& rules, double direction) {
  if (g_simd == Simd::avx512)
    return scan_pairs(pairs, n_bins, missing_left, totals, rules, direction);
  return vectorised([=, &rules] {
    return scan_from_both_ends(pairs, n_bins, missing_left, totals, rules, direction);
  });
}

// Operation for operation, this is contrasts_in_fours, with its four sums in one vector.
int64_t best_of_vectors(const int64_t* histogram, std::span<const uint16_t> bins,
                        const int64_t* extra, const int64_t* totals, RunningSums weight,
                        const CutRules& rules, double* lane_gains, double* gains) {
  return vectorised([=] {
    const size_t n = bins.size(), width = rules.layout.width, n_values = rules.layout.n_values;
    const double both = rules.weight(weight.total) + rules.l2;
    Doublex4* __restrict const squares = reinterpret_cast<Doublex4*>(lane_gains);
    double* __restrict const by_cut = gains;
    for (size_t i = 0; i < n; ++i) by_cut[i] = rules.weight(weight.left(i));
    for (size_t lane = 0; lane < n_values; lane += 4) {
      const Int64x4 is_value = Int64x4{0, 1, 2, 3} < int64_t(n_values - lane);
      const Doublex4 total = __builtin_convertvector(
          *reinterpret_cast<const Int64x4*>(totals + lane) & is_value, Doublex4);
      Int64x4 left = *reinterpret_cast<const Int64x4*>(extra + lane);
      for (size_t i = 0; i < n; ++i) {
        left += *reinterpret_cast<const Int64x4*>(histogram + bins[i] * width + lane);
        const Doublex4 d =
            __builtin_convertvector(left & is_value, Doublex4) * both - total * by_cut[i];
        squares[i] = lane == 0 ? d * d : squares[i] + d * d;
      }
    }
    for (size_t i = 0; i < n; ++i) {
      by_cut[i] = (squares[i][0] + squares[i][1]) + (squares[i][2] + squares[i][3]);
    }
    return best_of_contrasts(int(n), by_cut, weight, rules);
  });
}

void add_vectors(const int64_t* histogram, std::span<const uint16_t> bins, const int64_t* extra,
                 std::span<int64_t> sums) {
  vectorised([=] {
    for (size_t lane = 0; lane < sums.size(); lane += 4) {
      Int64x4 sum = *reinterpret_cast<const Int64x4*>(extra + lane);
      for (size_t bin : bins)
        sum += *reinterpret_cast<const Int64x4*>(histogram + bin * sums.size() + lane);
      *reinterpret_cast<Int64x4*>(&sums[lane]) = sum;
    }
  });
}

}  // namespace woodlot
