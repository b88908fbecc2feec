// The sums over the rows of a boosted tree's leaves, on the card.
#pragma once

#include "cuda/bin_store.hpp"
#include "cuda/kernels/leaves.hpp"
#include "cuda/kernels/scores.hpp"
#include "ensemble/summed_leaves.hpp"

namespace woodlot::cuda {

// Stages a finished tree, as a task that writes each row's leaf.
FindLeaves::Task leaf_finder(const Tree& tree, const DeviceMatrix& matrix, uint32_t* leaves,
                             Stream& stream);

// Returns a weighted quantile of each leaf's errors, or of their sizes.
std::vector<double> quantiles_by_leaf(Stream& stream, const LeafRows& rows, Errors errors,
                                      bool takes_sizes, double alpha);

// The gradients are summed for many trees at once. Whatever else a loss asks is done for this tree
// alone, with a wait for each pass.
class DeviceLeaves final : public SummedLeaves {
 public:
  DeviceLeaves(Stream& stream, const FoldRows& fold, const FoldMeasures& measures,
               const LeafRows& rows, LeafOptions options)
      : SummedLeaves(measures, fold.weights, fold.n_rows, options, rows.n_leaves),
        stream_(stream),
        fold_(fold),
        rows_(rows) {}

  // The task writes this many sums, which must then be given to `take_sums`.
  size_t n_sums() const { return 2 * (width() + 1) * n_leaves(); }
  SumLeaves::Task summing_task(const TreeGradients& gradients, int64_t* sums) const {
    return {rows_, gradients, stream_.stage(scales()), sums};
  }

  void take_sums(std::span<const int64_t> sums) {
    set_sums(sums);
    weights_and_counts_.assign(sums.end() - 2 * n_leaves(), sums.end());
  }

  // Returns a pair for each leaf: the sum of its rows' fixed weights, and their number.
  std::span<const int64_t> weights_and_counts() const { return weights_and_counts_; }

  std::vector<double> error_quantiles(double alpha, int output) const override {
    return quantiles_by_leaf(stream_, rows_, {fold_.y, fold_.scores_of(output)}, false, alpha);
  }

 private:
  double largest_error() const override;
  std::vector<int64_t> sum_distances(ClippedDistance clipped,
                                     std::span<const double> values) const override;

  Stream& stream_;
  FoldRows fold_;
  LeafRows rows_;
  std::vector<int64_t> weights_and_counts_;
};

}  // namespace woodlot::cuda
