// Trees of classes. A leaf holds each class's share of its weight, or a vote for the commonest.
#pragma once

#include "cpu/strategy/row_terms.hpp"
#include "cpu/strategy/strategy.hpp"

namespace woodlot {

class ClassStrategy final : public ForestStrategy {
 public:
  ClassStrategy(const Dataset& data, Criterion criterion, bool votes)
      : target_(data.target),
        layout_(SumShape::one_class, target_.n_classes, data.communicator.total_rows),
        votes_(votes) {
    if (target_.n_classes == 2 && criterion == Criterion::gini) {
      layout_ = SumLayout(SumShape::pair, 1, data.communicator.total_rows);
    }
  }

  std::unique_ptr<RowStats> row_stats(const TreeWeights& weights) const override {
    return std::make_unique<ClassStats>(target_.labels, layout_, weights);
  }

  // The leaves that are all for one class share a row of values.
  void set_leaves(TreeLearner& learner, const TreeWeights&, Tree& tree) const override {
    const GrowingTree& grown = learner.tree();
    const size_t n_classes = tree.width = target_.n_classes;
    std::vector<int32_t> row_of_class(n_classes, -1);
    std::vector<double> shares(n_classes);
    int32_t n_rows = 0;
    tree.value_row.reserve(tree.n_leaves());
    for (int node : learner.leaf_nodes()) {
      int sole_class = grown[node].sole_class;
      if (sole_class < 0) {
        const int64_t *sums = grown.sums(node), weight = grown.weight(node);
        const int64_t of_two[] = {weight - sums[0], sums[0]};
        if (layout_.shape == SumShape::pair) sums = of_two;
        for (size_t i = 0; i < n_classes; ++i) shares[i] = double(sums[i]) / double(weight);
        if (!votes_) {
          tree.values.insert(tree.values.end(), shares.begin(), shares.end());
          tree.value_row.push_back(n_rows++);
          continue;
        }
        // Shares that differ only by rounding are a tie, which the first class wins.
        const double most = std::ranges::max(shares) - 1e-10;
        for (sole_class = 0; shares[sole_class] < most;) ++sole_class;
      }
      if (row_of_class[sole_class] < 0) {
        row_of_class[sole_class] = n_rows++;
        tree.values.resize(n_rows * n_classes);
        tree.values[(n_rows - 1) * n_classes + sole_class] = 1.0;
      }
      tree.value_row.push_back(row_of_class[sole_class]);
    }
  }

 private:
  Target target_;
  SumLayout layout_;
  bool votes_;
};

}  // namespace woodlot
