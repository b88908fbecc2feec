// The row stats of boosting's trees, which are grown on gradients.
#pragma once

#include "ensemble/tree_plan.hpp"
#include "tree/row_stats.hpp"

namespace woodlot {

// The residuals of one output, or of all, in fixed point.
class GradientStats final : public RowStats {
 public:
  // Only the rows that the plan draws stay in the sample, and each counts by its factor.
  GradientStats(TreeGradients gradients, const TreePlan& plan, const RowSample& sample);

  void write(size_t begin, size_t n, uint8_t* in, int64_t* out) const override;

  // Writes every row's terms as real numbers, as BoostingBackend::copy_terms describes them.
  void copy_terms(double* out) const;

 private:
  void read_weights(size_t begin, size_t n, float* weights) const;
  void draw(size_t begin, size_t n, const float* weights, uint8_t* in, float* factors) const;
  void write_quantized(size_t begin, size_t n, const float* weights, const float* factors,
                       int64_t* out) const;
  void write_exact(size_t begin, size_t n, const float* weights, const float* factors,
                   int64_t* out) const;

  TreeGradients gradients_;
  TreePlan plan_;
  RowSample sample_;
};

}  // namespace woodlot
