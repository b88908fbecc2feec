// What sets one kind of forest apart from another, as in grf (Athey, Tibshirani and Wager, 2019).
#pragma once

#include <memory>

#include "cpu/data/dataset.hpp"
#include "cpu/learner/tree_learner.hpp"
#include "cpu/strategy/bag.hpp"

namespace woodlot {

// A strategy says what a row adds to the sums and what a leaf holds. Between those two steps, the
// criterion in TreeSettings chooses the splits. All the threads of a fit share one strategy.
class ForestStrategy {
 public:
  virtual ~ForestStrategy() = default;

  // Returns what each row adds to one tree's sums, in the layout that the criterion reads.
  virtual std::unique_ptr<RowStats> row_stats(const TreeWeights& weights) const = 0;

  // Sets the values of the leaves of the tree that the learner has just grown.
  virtual void set_leaves(TreeLearner& learner, const TreeWeights& weights, Tree& tree) const = 0;
};

// With `votes`, a leaf holds only its answer: the commonest class, or a mean without its variance.
std::unique_ptr<ForestStrategy> choose_strategy(const Dataset& data, Criterion criterion,
                                                bool votes);

}  // namespace woodlot
