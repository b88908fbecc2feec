// Isolation trees (Liu, Ting and Zhou, 2008). Their cuts are random, and an odd row is alone after
// few of them. A leaf holds the logarithm of the anomaly score that its path gives.
#pragma once

#include "cpu/strategy/strategy.hpp"

namespace woodlot {

class IsolationStrategy final : public ForestStrategy {
 public:
  // `expected_up_to` is as for draw_guards.
  IsolationStrategy(const BinMatrix& matrix, const Dataset& data,
                    std::vector<double> expected_up_to)
      : matrix_(matrix),
        communicator_(data.communicator),
        expected_up_to_(std::move(expected_up_to)) {}

  std::unique_ptr<RowStats> row_stats(const TreeWeights& weights) const override;

  // This also puts the guards into the tree.
  void set_leaves(TreeLearner& learner, const TreeWeights& weights, Tree& tree) const override;

 private:
  const BinMatrix& matrix_;
  const Communicator& communicator_;
  std::vector<double> expected_up_to_;
};

}  // namespace woodlot
