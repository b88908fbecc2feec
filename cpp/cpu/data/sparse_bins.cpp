#include "cpu/data/sparse_bins.hpp"

#include <numeric>

#include "common/binning.hpp"

namespace woodlot {
namespace {

// Leaves only the values that are neither zero nor missing, and returns how many rows are zero.
size_t read_nonzero(const Source& source, const Feature& feature, StoredValues& stored) {
  source.read_stored(feature, 0, source.n_rows, stored);
  size_t n_zeros = source.n_rows - stored.values.size();
  n_zeros += std::erase(stored.values, 0.0);
  std::erase_if(stored.values, [](double x) { return x != x; });
  return n_zeros;
}

// Leaves the distinct values, ascending. Returns false as soon as there are more than `limit`.
bool keep_distinct(std::vector<double>& values, size_t limit) {
  auto kept = values.begin();
  for (auto next = values.begin(); next != values.end();) {
    const auto run_end = next + std::min<size_t>(values.end() - next, 4 * limit);
    kept = kept == next ? run_end : std::copy(next, run_end, kept);
    next = run_end;
    std::sort(values.begin(), kept);
    kept = std::unique(values.begin(), kept);
    if (size_t(kept - values.begin()) > limit) return false;
  }
  values.erase(kept, values.end());
  return true;
}

// Leaves the feature's bounds in `stored.values`, and tells whether they are exact.
bool choose_bounds(const Source& source, const Source& sample, const Feature& feature,
                   bool for_floats, int max_bins, StoredValues& stored) {
  std::vector<double>& values = stored.values;
  values.clear();
  if (feature.reading == Reading::category) return true;
  if (read_nonzero(source, feature, stored) > 0) values.push_back(0.0);
  if (keep_distinct(values, max_bins)) {
    const auto are_one_float = [](double a, double b) { return float(a) == float(b); };
    if (for_floats && std::ranges::adjacent_find(values, are_one_float) != values.end())
      values = without_rounding_errors(values);
    return true;
  }
  const size_t n_zeros = read_nonzero(sample, feature, stored);
  std::ranges::sort(values);
  values = quantile_edges(values, max_bins, for_floats, n_zeros);
  return false;
}

}  // namespace

ChosenBins choose_sparse_bins(const Source& source, const Source& sample,
                              std::span<const Feature> features, std::span<const bool> for_floats,
                              int max_bins, int n_threads) {
  constexpr size_t kRun = 64;
  const size_t n = features.size();
  ChosenBins bins{{}, std::vector<int64_t>(n + 1), std::vector<uint8_t>(n)};
  std::vector<std::vector<double>> runs((n + kRun - 1) / kRun);
  parallel_blocks(n, kRun, n_threads, [&](size_t begin, size_t end, int) {
    StoredValues stored;
    std::vector<double> bounds;
    for (size_t i = begin; i < end; ++i) {
      bins.exact[i] = choose_bounds(source, sample, features[i], for_floats[i], max_bins, stored);
      bins.starts[i + 1] = std::ssize(stored.values);
      bounds.insert(bounds.end(), stored.values.begin(), stored.values.end());
    }
    runs[begin / kRun].assign(bounds.begin(), bounds.end());
  });
  std::partial_sum(bins.starts.begin(), bins.starts.end(), bins.starts.begin());
  bins.bounds.reserve(bins.starts.back());
  for (const auto& run : runs) bins.bounds.insert(bins.bounds.end(), run.begin(), run.end());
  return bins;
}

}  // namespace woodlot
