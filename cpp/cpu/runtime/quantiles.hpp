// Exact weighted quantiles of all workers' rows.
#pragma once

#include "common/communicator.hpp"
#include "common/quantile_search.hpp"
#include "cpu/runtime/row_loops.hpp"

namespace woodlot {

// Returns what search_quantiles does. Rows of weight 0 are not looked at.
template <class Group, class Value, class Weight>
std::vector<double> quantiles(size_t n_rows, size_t n_groups, double alpha, Group group_of,
                              Value value_of, Weight weight_of, const Communicator& communicator,
                              int n_threads) {
  n_threads = threads_for(double(n_rows) - 16.0 * double(n_groups), n_threads);
  const auto fill = [&](std::span<const QuantileRange> ranges, size_t size) {
    std::vector<Buckets> by_slot(
        n_threads, {std::vector<int64_t>(size), std::vector<int64_t>(2 * size, INT64_MIN)});
    parallel_blocks(n_rows, kRowBlock, n_threads, [&](size_t begin, size_t end, int slot) {
      auto& [weights, ends] = by_slot[slot];
      for (size_t row = begin; row < end; ++row) {
        const int64_t weight = weight_of(row);
        if (weight == 0) continue;
        const int64_t bits = ordered_bits(value_of(row));
        const int64_t bucket = ranges[group_of(row)].bucket_of(bits);
        if (bucket < 0) continue;
        weights[bucket] += weight;
        ends[2 * bucket] = std::max(ends[2 * bucket], bits);
        ends[2 * bucket + 1] = std::max(ends[2 * bucket + 1], ~bits);
      }
    });
    Buckets all = std::move(by_slot[0]);
    for (const auto& [weights, ends] : std::span(by_slot).subspan(1)) {
      std::ranges::transform(all.weights, weights, all.weights.begin(), std::plus());
      std::ranges::transform(all.ends, ends, all.ends.begin(), std::ranges::max);
    }
    communicator.sum(all.weights);
    communicator.max(all.ends);
    return all;
  };
  return search_quantiles(n_groups, alpha, communicator.total_rows, fill);
}

}  // namespace woodlot
