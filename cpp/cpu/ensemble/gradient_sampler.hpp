// Minimal variance sampling (Ibragimov and Gusev, 2019). A row is drawn with a chance in proportion
// to √(g² + λh²), at most 1, and weighs the inverse of that chance.
#pragma once

#include "cpu/ensemble/score_updater.hpp"

namespace woodlot {

// The residuals of the outputs that one tree serves, and what each row weighs in its search.
struct TreeGradients {
  const ScoreUpdater& fold;
  int first_output, n_outputs;
  bool by_hessian;  // rows weigh the mean of their hessians, or else their sample weights

  const float* residuals(int k) const { return fold.residuals(first_output + k); }
  double largest_residual() const;
  double largest_weight() const;

  // Writes the weights of at most RowStats::kMostRows rows.
  void read_weights(size_t begin, size_t n, float* weights) const;
};

class GradientSampler {
 public:
  // Samples about this share of the training rows. `dice` gives the key and the units of the draw.
  GradientSampler(TreeGradients gradients, double share, const RowSample& dice);

  // Takes away the marks of the rows that are not drawn, and sets each row's factor.
  void draw(size_t begin, size_t n, const float* weights, uint8_t* in, float* factors) const;

  // Return bounds on a drawn row's residual and weight, times its factor, unless that is 1.
  double largest_residual() const { return 1.001 * limit_ / residual_unit_; }
  double largest_weight() const { return 1.001 * limit_ / weight_unit_; }

 private:
  struct PilotRow {
    double residual, weight;
  };

  std::vector<PilotRow> read_pilot_rows() const;

  TreeGradients gradients_;
  RowSample dice_;
  // A row's size is the length of its residuals and weight in these units. From the limit up, it is
  // always drawn.
  float residual_unit_ = 1, weight_unit_ = 1, limit_ = 0;
};

}  // namespace woodlot
