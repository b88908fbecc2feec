// Trees of one numeric target, or of several. A leaf holds each target's weighted mean.
#pragma once

#include "cpu/strategy/row_terms.hpp"
#include "cpu/strategy/strategy.hpp"

namespace woodlot {

class MeanStrategy final : public ForestStrategy {
 public:
  // Poisson's gain changes if the targets are shifted. Its logarithms take their sums through
  // small_to_double, which holds fewer bits.
  MeanStrategy(const Dataset& data, Criterion criterion, bool with_variance)
      : communicator_(data.communicator),
        sum_bits_(criterion == Criterion::poisson ? 51 : 62),
        with_variance_(with_variance) {
    for (int k = 0; k < data.target.n_targets; ++k) {
      targets_.emplace_back(data, k, criterion != Criterion::poisson);
    }
  }

  std::unique_ptr<RowStats> row_stats(const TreeWeights& weights) const override {
    const double scale = search_scale(weights);
    const int64_t rows = communicator_.total_rows;
    if (targets_.size() == 1) return std::make_unique<NumberStats>(targets_, scale, weights, rows);
    return std::make_unique<SeveralTargetsStats>(targets_, scale, weights, rows);
  }

  // A mean is held within its rows' targets, so that rounding cannot move a pure leaf's value.
  void set_leaves(TreeLearner& learner, const TreeWeights& weights, Tree& tree) const override {
    tree.width = int(targets_.size());
    tree.give_each_leaf_a_row();
    for (int k = 0; k < tree.width; ++k) {
      const std::vector<double> ends = leaf_ends(learner, targets_[k]);
      const std::vector<double> means = leaf_means(learner, weights, k);
      for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) {
        const double mean = targets_[k].centre + means[leaf];
        // Adding zero turns -0 into 0, whichever of the two came first.
        tree.leaf_values(leaf)[k] = std::clamp(mean, -ends[2 * leaf + 1], ends[2 * leaf]) + 0.0;
      }
      if (with_variance_) add_variances(learner, weights, k, ends, tree);
    }
  }

 private:
  double search_scale(const TreeWeights& weights) const {
    const double reach = std::ranges::max(targets_, {}, &NumericTarget::reach).reach;
    return scale_for(weights.total() * reach, sum_bits_);
  }

  // Returns each leaf's highest target, and minus its lowest.
  std::vector<double> leaf_ends(const TreeLearner& learner, NumericTarget y) const {
    const size_t size = 2 * learner.leaf_nodes().size();
    std::vector<double> ends(size * learner.n_shards(), -kInfinity);
    learner.for_each_run([&](size_t leaf, std::span<const Row> rows, size_t shard) {
      double* const pair = &ends[shard * size + 2 * leaf];
      double highest = pair[0], minus_lowest = pair[1];
      for (Row row : rows) {
        highest = std::max(highest, y[row]);
        minus_lowest = std::max(minus_lowest, -y[row]);
      }
      pair[0] = highest, pair[1] = minus_lowest;
    });
    for (size_t i = size; i < ends.size(); ++i) ends[i % size] = std::max(ends[i % size], ends[i]);
    ends.resize(size);
    communicator_.max(ends);
    return ends;
  }

  // Returns each leaf's weighted mean distance from the centre. The search's scale suits only
  // the widest target, so the others are summed again.
  std::vector<double> leaf_means(const TreeLearner& learner, TreeWeights weights, int k) const {
    const NumericTarget y = targets_[k];
    const double scale = scale_for(weights.total() * y.reach, 62);
    const auto add = [&](size_t, std::span<const Row> rows, int64_t& sum) {
      for (Row row : rows) sum += y.term(y[row], scale, weights[row]);
    };
    const std::vector<int64_t> sums =
        scale == search_scale(weights) ? std::vector<int64_t>() : learner.sums_by_leaf(add);
    const std::span<const int> nodes = learner.leaf_nodes();
    std::vector<double> means(nodes.size());
    for (size_t leaf = 0; leaf < nodes.size(); ++leaf) {
      const int64_t sum = sums.empty() ? learner.tree().sums(nodes[leaf])[k] : sums[leaf];
      means[leaf] = double(sum) / scale / double(learner.leaf_weight(leaf));
    }
    return means;
  }

  // Errors are summed as shares of their leaf's range, so that each leaf has the full precision.
  void add_variances(const TreeLearner& learner, TreeWeights weights, int k,
                     std::span<const double> ends, Tree& tree) const {
    tree.variance.resize(tree.n_leaves());
    const auto range_of = [&](size_t leaf) { return ends[2 * leaf] + ends[2 * leaf + 1]; };
    bool all_pure = true;
    for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) all_pure &= range_of(leaf) == 0;
    if (all_pure) return;
    const double scale = scale_for(weights.total(), 62);
    const auto add = [&, y = targets_[k]](size_t leaf, std::span<const Row> rows, int64_t& sum) {
      const double range = range_of(leaf), mean = tree.leaf_values(int(leaf))[k];
      if (range == 0) return;
      for (Row row : rows) {
        const double share = (y[row] - mean) / range;
        sum += static_cast<int64_t>(share * share * scale * double(weights[row]));
      }
    };
    const std::vector<int64_t> sums = learner.sums_by_leaf(add);
    for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) {
      if (sums[leaf] == 0) continue;
      const double mean = double(sums[leaf]) / scale / double(learner.leaf_weight(leaf));
      const double total =
          tree.variance[leaf] + mean * range_of(leaf) * range_of(leaf) / tree.width;
      tree.variance[leaf] = float(std::min(total, double{std::numeric_limits<float>::max()}));
    }
  }

  const Communicator& communicator_;
  std::vector<NumericTarget> targets_;
  int sum_bits_;
  bool with_variance_;
};

}  // namespace woodlot
