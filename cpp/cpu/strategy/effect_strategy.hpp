// Honest trees of a treatment's effect (Athey, Tibshirani and Wager, 2019). Half of a tree's rows
// choose its splits, and the other half give its leaves their values.
#pragma once

#include "cpu/runtime/buffer.hpp"
#include "cpu/strategy/strategy.hpp"

namespace woodlot {

// A row has two numbers: its treatment's residual times its outcome's, and the square of its
// treatment's residual, each times its weight. The effect among some rows is the first sum over the
// second, so the Newton gain of a split is the fall in the squared error of the outcome's
// residuals.
class EffectStrategy final : public ForestStrategy {
 public:
  // A node's effect is drawn towards its parent's, as if by rows whose second numbers add up to
  // `prior_weight`. That must be positive, so that a leaf without rows has its parent's effect.
  EffectStrategy(const BinMatrix& matrix, const Dataset& data, double prior_weight);

  std::unique_ptr<RowStats> row_stats(const TreeWeights& weights) const override;
  void set_leaves(TreeLearner& learner, const TreeWeights& weights, Tree& tree) const override;

 private:
  struct Sums {
    double value = 0.0, weight = 0.0;
  };

  std::vector<Sums> honest_sums(TreeLearner& learner, const Bag& bag, const Tree& tree) const;

  const BinMatrix& matrix_;
  const Dataset& data_;
  SumLayout layout_;
  Buffer<int64_t> pairs_;  // what each row adds to the sums
  double prior_weight_, overall_effect_;
};

}  // namespace woodlot
