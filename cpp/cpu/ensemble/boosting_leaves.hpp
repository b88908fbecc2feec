// The leaves of a boosted tree, as its objective sees them.
#pragma once

#include <optional>

#include "cpu/ensemble/score_updater.hpp"
#include "cpu/runtime/row_groups.hpp"
#include "tree/tree.hpp"

namespace woodlot {

// Sums are exact here, whatever the search used.
class BoostingLeaves final : public LeafStats {
 public:
  struct Options {
    int first_output, width;  // the outputs that the tree serves
    double l2, max_step;
    int n_threads;
  };

  // Sums the sample's rows by their leaves. If `recounts`, the tree's cover and row counts become
  // those of this sample.
  BoostingLeaves(const ScoreUpdater& fold, const RowSample& sample, const uint32_t* leaf_of,
                 Options options, bool recounts, Tree& tree);

  std::span<const GradientSum> gradient_sums() const override { return sums_; }
  double max_step() const override { return options_.max_step; }
  int first_output() const override { return options_.first_output; }
  int width() const override { return options_.width; }
  std::vector<double> error_quantiles(double alpha, int output) const override;
  void add_clipped_means(double limit, std::span<double> values) const override;

 private:
  template <class WritePairs>
  std::vector<int64_t> sum_pairs(size_t n_pairs, WritePairs write_pairs) const;
  void read_groups(size_t begin, size_t n, uint32_t* groups) const;

  const ScoreUpdater& fold_;
  RowSample sample_;
  const uint32_t* leaf_of_;
  Options options_;
  size_t n_leaves_;
  std::vector<GradientSum> sums_;
  mutable std::optional<RowGroups> by_leaf_;
};

}  // namespace woodlot
