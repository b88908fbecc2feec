// A random forest's state by row, and a single tree's.
#pragma once

#include "cpu/ensemble/bootstrap.hpp"
#include "cpu/learner/learner_pool.hpp"
#include "cpu/strategy/strategy.hpp"

namespace woodlot {

// What the trees answer: the target, how odd a row is, or what a treatment does for it.
enum class Question { target, anomaly, effect };

struct ForestSettings {
  bool votes = false;       // leaves name one class
  bool deviations = false;  // leaves note one quantile of their targets
  Question question = Question::target;
  int features_per_tree = 0;  // each tree draws this many for all its nodes; 0 gives it all
  std::vector<double> expected_up_to = {};  // for IsolationStrategy
  double prior_weight = 0.0;                // for EffectStrategy
};

class ForestState {
 public:
  ForestState(const BinMatrix& matrix, const Dataset& data, TreeSettings tree_settings,
              ForestSettings settings, Key seed);

  // Grows a tree for each sample.
  std::vector<Tree> grow(std::span<const BootstrapSample> samples);

  size_t n_rows() const { return data_.n_rows(); }

 private:
  Tree grow_one(BootstrapSample sample, LearnerLease lease);
  TreeSettings with_drawn_features(Key tree) const;
  void set_deviations(int64_t number, const Bag& bag, LearnerLease lease, Tree& tree);

  const BinMatrix& matrix_;
  const Dataset& data_;
  TreeSettings tree_settings_;
  ForestSettings settings_;
  Key seed_;
  LearnerPool learners_;
  std::unique_ptr<const ForestStrategy> strategy_;
  std::vector<BagStorage> bags_;           // by slot
  std::vector<Buffer<uint32_t>> leaf_of_;  // by slot
};

}  // namespace woodlot
