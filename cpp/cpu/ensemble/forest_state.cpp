#include "cpu/ensemble/forest_state.hpp"

#include <numbers>

#include "cpu/runtime/quantiles.hpp"
#include "cpu/strategy/effect_strategy.hpp"
#include "cpu/strategy/isolation_strategy.hpp"
#include "tree/monotone.hpp"

namespace woodlot {
namespace {

std::unique_ptr<ForestStrategy> strategy_for(const BinMatrix& matrix, const Dataset& data,
                                             Criterion criterion, const ForestSettings& settings) {
  if (settings.question == Question::anomaly)
    return std::make_unique<IsolationStrategy>(matrix, data, settings.expected_up_to);
  if (settings.question == Question::effect)
    return std::make_unique<EffectStrategy>(matrix, data, settings.prior_weight);
  return choose_strategy(data, criterion, settings.votes);
}

}  // namespace

ForestState::ForestState(const BinMatrix& matrix, const Dataset& data, TreeSettings tree_settings,
                         ForestSettings settings, Key seed)
    : matrix_(matrix),
      data_(data),
      tree_settings_(std::move(tree_settings)),
      settings_(settings),
      seed_(seed),
      learners_(data.communicator, data.n_threads),
      strategy_(strategy_for(matrix, data, tree_settings_.criterion, settings)),
      bags_(data.n_threads),
      leaf_of_(data.n_threads) {}

std::vector<Tree> ForestState::grow(std::span<const BootstrapSample> samples) {
  std::vector<Tree> trees(samples.size());
  learners_.all().share(samples.size(), [&](size_t i, LearnerLease lease) {
    trees[i] = grow_one(samples[i], lease);
  });
  return trees;
}

Tree ForestState::grow_one(BootstrapSample sample, LearnerLease lease) {
  const Key key = child_key(seed_, sample.tree);
  Bag bag = sample.bootstrap->draw(sample.tree, lease.n_threads, bags_[lease.slot]);
  bag.key = child_key(key, Stream::strategy);
  bag.groups = sample.bootstrap->groups();
  std::optional<TreeSettings> narrowed;
  if (settings_.features_per_tree > 0) narrowed = with_drawn_features(key);
  const TreeWeights weights(bag, data_.communicator.total_rows);
  const auto stats = strategy_->row_stats(weights);
  TreeLearner& learner = lease.learner();
  learner.grow(matrix_, *stats, {.counts = bag.counts}, narrowed ? *narrowed : tree_settings_, key);
  std::vector<double> cover(learner.leaf_nodes().size());
  for (size_t leaf = 0; leaf < cover.size(); ++leaf) {
    cover[leaf] = double(learner.leaf_weight(leaf)) * weights.unit();
  }
  Tree tree = learner.tree().finalize(matrix_.binnings(), cover);
  strategy_->set_leaves(learner, weights, tree);
  make_monotone(tree, tree_settings_.monotone);
  if (settings_.deviations && data_.target.n_targets == 1)
    set_deviations(sample.tree, bag, lease, tree);
  return tree;
}

TreeSettings ForestState::with_drawn_features(Key tree) const {
  const Permutation order(child_key(tree, Stream::features), matrix_.n_features());
  std::vector<int> features(std::min(settings_.features_per_tree, matrix_.n_features()));
  for (size_t i = 0; i < features.size(); ++i) features[i] = int(order.at(uint32_t(i)));
  std::ranges::sort(features);
  TreeSettings settings = tree_settings_;
  settings.interactions = {features};
  return settings;
}

// Each tree notes another quantile, spread evenly by the golden ratio. Across the trees, a row's
// leaves then give a sample of the targets near it, though no training row is stored.
void ForestState::set_deviations(int64_t number, const Bag& bag, LearnerLease lease, Tree& tree) {
  tree.deviation.resize(tree.n_leaves());
  // A leaf of one row has that row's target as its value, and needs no search.
  std::vector<uint32_t> leaves, group_of_leaf(tree.n_leaves(), UINT32_MAX);
  for (uint32_t leaf = 0; leaf < group_of_leaf.size(); ++leaf) {
    if (tree.row_count[leaf] == 1) continue;
    group_of_leaf[leaf] = static_cast<uint32_t>(leaves.size());
    leaves.push_back(leaf);
  }
  if (leaves.empty()) return;
  leaf_of_[lease.slot].reserve(n_rows());
  uint32_t* const leaf_of = leaf_of_[lease.slot].data();
  lease.learner().write_leaves(leaf_of);
  const auto group_of = [&](size_t row) { return group_of_leaf[leaf_of[row]]; };
  const auto target_of = [y = data_.target.numbers](size_t row) { return y[row]; };
  const auto weight_of = [&, bag](size_t row) {
    const int64_t weight = bag.weight(row);
    return weight == 0 || group_of(row) == UINT32_MAX ? 0 : weight;
  };
  const double alpha = std::fmod(0.5 + double(number) * std::numbers::phi, 1.0);
  const std::vector<double> targets = quantiles(n_rows(), leaves.size(), alpha, group_of, target_of,
                                                weight_of, data_.communicator, lease.n_threads);
  for (size_t i = 0; i < leaves.size(); ++i) {
    tree.deviation[leaves[i]] = static_cast<float>(targets[i] - tree.values[leaves[i]]);
  }
}

}  // namespace woodlot
