#include "cuda/device_leaves.hpp"

#include "common/quantile_search.hpp"

namespace woodlot::cuda {

FindLeaves::Task leaf_finder(const Tree& tree, const DeviceMatrix& matrix, uint32_t* leaves,
                             Stream& stream) {
  std::vector<Branch> branches;
  for (int split = 0; split < tree.n_splits(); ++split) {
    branches.push_back({matrix.rule_of(BinSplit::of(tree, split, matrix.host.binnings()), stream),
                        {tree.children[2 * split], tree.children[2 * split + 1]}});
  }
  return {stream.stage(branches), tree.root(), leaves};
}

std::vector<double> quantiles_by_leaf(Stream& stream, const LeafRows& rows, Errors errors,
                                      bool takes_sizes, double alpha) {
  const auto fill = [&](std::span<const QuantileRange> ranges, size_t n_buckets) {
    const size_t n_copies = std::min<size_t>(rows.n_rows / 64, 4096) / n_buckets + 1;
    Buckets all{std::vector<int64_t>(n_buckets), std::vector<int64_t>(2 * n_buckets, INT64_MIN)};
    std::vector<int64_t> copies;
    for (size_t copy = 0; copy < n_copies; ++copy) {
      copies.insert(copies.end(), all.weights.begin(), all.weights.end());
      copies.insert(copies.end(), all.ends.begin(), all.ends.end());
    }
    int64_t* const staged = stream.stage(copies);
    stream.launch(grid_over<FillErrorBuckets>(rows.n_rows),
                  FillErrorBuckets{rows, errors, takes_sizes, stream.stage(ranges), n_buckets,
                                   n_copies, staged});
    copies = stream.fetch(staged, copies.size());
    for (auto next = copies.begin(); next != copies.end();) {
      for (int64_t& weight : all.weights) weight += *next++;
      for (int64_t& end : all.ends) end = std::max(end, *next++);
    }
    return all;
  };
  return search_quantiles(rows.n_leaves, alpha, rows.n_rows, fill);
}

double DeviceLeaves::largest_error() const {
  int64_t* const largest = stream_.zeros<int64_t>(1);
  stream_.launch(grid_over<FindLargestError>(fold_.n_rows),
                 FindLargestError{fold_.n_rows, fold_.roles, {fold_.y, fold_.scores}, largest});
  return std::bit_cast<double>(stream_.fetch(largest, 1)[0]);
}

std::vector<int64_t> DeviceLeaves::sum_distances(ClippedDistance clipped,
                                                 std::span<const double> values) const {
  int64_t* const sums = stream_.zeros<int64_t>(2 * n_leaves());
  stream_.launch(
      grid_over<SumDistances>(fold_.n_rows),
      SumDistances{rows_, {fold_.y, fold_.scores}, clipped, stream_.stage(values), sums});
  return stream_.fetch(sums, 2 * n_leaves());
}

}  // namespace woodlot::cuda
