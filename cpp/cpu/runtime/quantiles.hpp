// Exact weighted quantiles by counting, so that no row has to leave its worker.
#pragma once

#include "common/communicator.hpp"
#include "cpu/runtime/row_loops.hpp"

namespace woodlot {

inline int64_t weight_at_quantile(int64_t total, double alpha) {
  const auto needed = static_cast<int64_t>(std::ceil(double(total) * alpha * (1 - 1e-12)));
  return std::clamp<int64_t>(needed, 1, total);
}

// Returns each group's first value in ascending order at which the weight so far reaches `alpha` of
// the group's; 0 for an empty group. Rows of weight 0 are not looked at.
//
// Each pass cuts every group's remaining range into buckets, and keeps the one with the answer.
template <class Group, class Value, class Weight>
std::vector<double> quantiles(size_t n_rows, size_t n_groups, double alpha, Group group_of,
                              Value value_of, Weight weight_of, const Communicator& communicator,
                              int n_threads) {
  struct Search {
    int64_t low = INT64_MIN, high = INT64_MAX, weight_needed = -1;
    int shift = 63;
    int32_t place = 0;  // among the open searches; -1 once it has ended
  };
  std::vector<Search> searches(n_groups);
  std::vector<size_t> open(n_groups);
  std::iota(open.begin(), open.end(), 0);
  n_threads = threads_for(double(n_rows) - 16.0 * double(n_groups), n_threads);

  for (bool first = true; !open.empty(); first = false) {
    const auto room = std::min<size_t>(size_t(communicator.total_rows), 1 << 15) / open.size();
    const int bucket_bits = first ? 1 : std::clamp(bits_for(int64_t(room)), 2, 11);
    const size_t n_buckets = size_t{1} << bucket_bits, size = open.size() * n_buckets;
    for (size_t place = 0; place < open.size(); ++place) {
      Search& search = searches[open[place]];
      const int range_bits = std::bit_width(uint64_t(search.high) - uint64_t(search.low));
      search.shift = std::max(0, range_bits - bucket_bits);
      search.place = static_cast<int32_t>(place);
    }

    // A bucket's ends are its highest value and the complement of its lowest.
    std::vector<std::vector<int64_t>> weights(n_threads, std::vector<int64_t>(size)),
        ends(n_threads, std::vector<int64_t>(2 * size, INT64_MIN));
    parallel_blocks(n_rows, kRowBlock, n_threads, [&](size_t begin, size_t end, int slot) {
      for (size_t row = begin; row < end; ++row) {
        const int64_t weight = weight_of(row);
        if (weight == 0) continue;
        const Search& search = searches[group_of(row)];
        const int64_t bits = ordered_bits(value_of(row));
        const uint64_t offset = uint64_t(bits) - uint64_t(search.low);
        if (search.place < 0 || offset > uint64_t(search.high) - uint64_t(search.low)) continue;
        const size_t bucket = search.place * n_buckets + (offset >> search.shift);
        weights[slot][bucket] += weight;
        ends[slot][2 * bucket] = std::max(ends[slot][2 * bucket], bits);
        ends[slot][2 * bucket + 1] = std::max(ends[slot][2 * bucket + 1], ~bits);
      }
    });
    for (int slot = 1; slot < n_threads; ++slot) {
      std::ranges::transform(weights[0], weights[slot], weights[0].begin(), std::plus());
      std::ranges::transform(ends[0], ends[slot], ends[0].begin(), std::ranges::max);
    }
    communicator.sum(weights[0]);
    communicator.max(ends[0]);

    std::erase_if(open, [&](size_t group) {
      Search& search = searches[group];
      size_t bucket = search.place * n_buckets;
      if (first) {
        const int64_t total = weights[0][bucket] + weights[0][bucket + 1];
        if (total == 0) search = {0, 0, 0, 0, -1};
        if (total == 0) return true;
        search.weight_needed = weight_at_quantile(total, alpha);
      }
      while (weights[0][bucket] < search.weight_needed)
        search.weight_needed -= weights[0][bucket++];
      search.high = ends[0][2 * bucket];
      search.low = ~ends[0][2 * bucket + 1];
      if (search.low == search.high) search.place = -1;
      return search.place < 0;
    });
  }
  std::vector<double> answers;
  for (const Search& search : searches) answers.push_back(from_ordered_bits(search.low));
  return answers;
}

}  // namespace woodlot
