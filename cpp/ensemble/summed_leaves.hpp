// The leaves of a boosted tree, as its loss sees them. A device supplies the sums over their rows.
#pragma once

#include "ensemble/fold_measures.hpp"
#include "tree/tree.hpp"

namespace woodlot {

struct LeafOptions {
  int first_output, width;  // the outputs that the tree serves
  double l2, max_step;
};

// Sums are exact here, whatever the search used. They come as pairs of integers, by leaf.
class SummedLeaves : public LeafStats {
 public:
  SummedLeaves(const FoldMeasures& measures, RowWeights weights, int64_t total_rows,
               LeafOptions options, size_t n_leaves);

  std::span<const GradientSum> gradient_sums() const final { return sums_; }
  double max_step() const final { return options_.max_step; }
  int first_output() const final { return options_.first_output; }
  int width() const final { return options_.width; }
  void add_clipped_means(double limit, std::span<double> values) const final;

  size_t n_leaves() const { return n_leaves_; }

  // Returns the scales of each output's residuals and hessians.
  std::span<const double> scales() const { return scales_; }

  // Takes the sums of the residuals and hessians at those scales, output by output.
  void set_sums(std::span<const int64_t> pairs);

  // Takes the sums of the rows' fixed weights and their counts, as the tree's cover and row counts.
  void recount(std::span<const int64_t> pairs, Tree& tree) const;

 private:
  // Returns the largest size of an error among the rows that train or validate.
  virtual double largest_error() const = 0;

  // Returns the sums of the distances from the leaves' values, and of the fixed weights.
  virtual std::vector<int64_t> sum_distances(ClippedDistance clipped,
                                             std::span<const double> values) const = 0;

  RowWeights weights_;
  int64_t total_rows_;
  LeafOptions options_;
  size_t n_leaves_;
  std::vector<double> scales_;
  std::vector<GradientSum> sums_;
};

}  // namespace woodlot
