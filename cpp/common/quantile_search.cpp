#include "common/quantile_search.hpp"

#include <numeric>

namespace woodlot {

std::vector<double> search_quantiles(size_t n_groups, double alpha, int64_t total_rows,
                                     const FillBuckets& fill) {
  std::vector<QuantileRange> ranges(n_groups);
  std::vector<int64_t> weight_needed(n_groups);
  std::vector<size_t> open(n_groups);
  std::iota(open.begin(), open.end(), 0);

  for (bool first = true; !open.empty(); first = false) {
    const auto room = std::min<size_t>(size_t(total_rows), 1 << 15) / open.size();
    const int bucket_bits = first ? 1 : std::clamp(bits_for(int64_t(room)), 2, 11);
    for (size_t place = 0; place < open.size(); ++place) {
      QuantileRange& range = ranges[open[place]];
      const int range_bits = std::bit_width(uint64_t(range.high) - uint64_t(range.low));
      range.shift = std::max(0, range_bits - bucket_bits);
      range.first_bucket = static_cast<int32_t>(place << bucket_bits);
    }
    const Buckets buckets = fill(ranges, open.size() << bucket_bits);

    std::erase_if(open, [&](size_t group) {
      QuantileRange& range = ranges[group];
      size_t bucket = range.first_bucket;
      if (first) {
        const int64_t total = buckets.weights[bucket] + buckets.weights[bucket + 1];
        if (total == 0) range = {0, 0, 0, -1};
        if (total == 0) return true;
        weight_needed[group] = weight_at_quantile(total, alpha);
      }
      while (buckets.weights[bucket] < weight_needed[group])
        weight_needed[group] -= buckets.weights[bucket++];
      range.high = buckets.ends[2 * bucket];
      range.low = ~buckets.ends[2 * bucket + 1];
      if (range.low == range.high) range.first_bucket = -1;
      return range.first_bucket < 0;
    });
  }
  std::vector<double> answers;
  for (const QuantileRange& range : ranges) answers.push_back(from_ordered_bits(range.low));
  return answers;
}

}  // namespace woodlot
