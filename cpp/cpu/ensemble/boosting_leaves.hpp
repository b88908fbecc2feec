// The sums over the rows of a boosted tree's leaves, on the CPU.
#pragma once

#include <optional>

#include "cpu/ensemble/score_updater.hpp"
#include "cpu/runtime/row_groups.hpp"
#include "ensemble/summed_leaves.hpp"

namespace woodlot {

class BoostingLeaves final : public SummedLeaves {
 public:
  // Sums the sample's rows by their leaves. If `recounts`, the tree's cover and row counts become
  // those of this sample.
  BoostingLeaves(const ScoreUpdater& fold, const RowSample& sample, const uint32_t* leaf_of,
                 LeafOptions options, int n_threads, bool recounts, Tree& tree);

  std::vector<double> error_quantiles(double alpha, int output) const override;

 private:
  double largest_error() const override;
  std::vector<int64_t> sum_distances(ClippedDistance clipped,
                                     std::span<const double> values) const override;

  template <class WritePairs>
  std::vector<int64_t> sum_pairs(size_t n_pairs, WritePairs write_pairs) const;
  void read_groups(size_t begin, size_t n, uint32_t* groups) const;

  const ScoreUpdater& fold_;
  RowSample sample_;
  const uint32_t* leaf_of_;
  int n_threads_;
  mutable std::optional<RowGroups> by_leaf_;
};

}  // namespace woodlot
