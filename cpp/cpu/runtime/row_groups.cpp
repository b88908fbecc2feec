#include "cpu/runtime/row_groups.hpp"

#include "common/random.hpp"
#include "cpu/runtime/buffer.hpp"
#include "cpu/runtime/quantiles.hpp"

namespace woodlot {
namespace {

// Finds the first value in ascending order at which the weight so far is `needed`. Each turn weighs
// the values about a pivot, and keeps the side with the answer, in loops without branches.
template <bool kWeighted>
int64_t select(int64_t* values, int64_t* weights, size_t n, int64_t needed) {
  for (Key key = child_key(0, 0);; key = child_key(key, 0)) {
    const int64_t a = values[below(key, n)], b = values[below(key << 21, n)],
                  c = values[below(key << 42, n)];
    const int64_t pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    int64_t under = 0, up_to = 0;
    for (size_t i = 0; i < n; ++i) {
      const int64_t weight = kWeighted ? weights[i] : 1;
      under += weight & -int64_t{values[i] < pivot};
      up_to += weight & -int64_t{values[i] <= pivot};
    }
    if (needed > under && needed <= up_to) return pivot;
    // Complementing both sides turns the comparison round.
    const int64_t flip = -int64_t{needed > up_to};
    needed -= up_to & flip;
    size_t n_kept = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < n; ++i) {
      const int64_t value = values[i];
      values[n_kept] = value;
      if constexpr (kWeighted) weights[n_kept] = weights[i];
      n_kept += (value ^ flip) < (pivot ^ flip);
    }
    n = n_kept;
  }
}

}  // namespace

RowGroups::RowGroups(std::span<const uint32_t> group_of, size_t n_groups)
    : rows_(group_of.size()), starts_(n_groups + 3) {
  for (uint32_t group : group_of) ++starts_[group + 2];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  for (size_t row = 0; row < group_of.size(); ++row) rows_[starts_[group_of[row] + 1]++] = Row(row);
  starts_.resize(n_groups + 1);
}

std::vector<double> RowGroups::quantiles(double alpha, bool weighted, int n_threads,
                                         const Reader& read) const {
  std::vector<double> answers(starts_.size() - 1);
  n_threads = threads_for(double(starts_.back()), n_threads);
  std::vector<Buffer<int64_t>> scratch(n_threads);
  parallel_for(answers.size(), n_threads, [&](size_t group, int slot) {
    const size_t n = starts_[group + 1] - starts_[group];
    if (n == 0) return;
    scratch[slot].reserve(2 * n);
    int64_t *const values = scratch[slot].data(), *const weights = values + n;
    read({&rows_[starts_[group]], n}, values, weighted ? weights : nullptr);
    const int64_t needed =
        weight_at_quantile(weighted ? std::reduce(weights, weights + n) : n, alpha);
    answers[group] = from_ordered_bits(vectorised([=] {
      return weighted ? select<true>(values, weights, n, needed)
                      : select<false>(values, weights, n, needed);
    }));
  });
  return answers;
}

}  // namespace woodlot
