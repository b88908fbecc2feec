// Exact weighted quantiles by counting, so that no row has to leave its worker or its device.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "common/quantile_range.hpp"

namespace woodlot {

inline int64_t weight_at_quantile(int64_t total, double alpha) {
  const auto needed = static_cast<int64_t>(std::ceil(double(total) * alpha * (1 - 1e-12)));
  return std::clamp<int64_t>(needed, 1, total);
}

// The weight in each bucket, and its two ends: its highest value and the complement of its lowest.
struct Buckets {
  std::vector<int64_t> weights, ends;
};

// Makes one pass over all rows, each of which goes to a bucket of its group's range.
using FillBuckets = std::function<Buckets(std::span<const QuantileRange> ranges, size_t n_buckets)>;

// Returns each group's first value in ascending order at which the weight so far reaches `alpha` of
// the group's; 0 for an empty group.
//
// Each pass cuts every group's remaining range into buckets, and keeps the one with the answer.
std::vector<double> search_quantiles(size_t n_groups, double alpha, int64_t total_rows,
                                     const FillBuckets& fill);

}  // namespace woodlot
