// The boosting back end that trains on the CPU's threads.
#pragma once

#include "cpu/ensemble/score_updater.hpp"
#include "cpu/learner/learner_pool.hpp"
#include "ensemble/boosting_backend.hpp"

namespace woodlot {

class CpuBoosting final : public BoostingBackend {
 public:
  CpuBoosting(const Dataset& data, TreeSettings tree_settings, Objective objective,
              BoostingSettings settings);

  size_t n_rows() const override { return data_.n_rows(); }
  size_t n_outputs() const override { return trees_per_fold_ * leaf_width_; }
  size_t trees_per_round() const override { return folds_.size() * trees_per_fold_; }

  void add_fold(const BinMatrix& matrix, const Role* roles, std::span<const double> start,
                Key seed) override;
  void set_scores(size_t fold, std::span<const double> start) override;
  void set_stopping_weights(std::span<const double> weights) override;

  std::vector<Tree> grow(int64_t round) override;
  void revisit(std::span<const Tree* const> trees) override;
  void add_trees(std::span<const Tree* const> trees, double rate) override;
  double training_loss(size_t fold) const override { return updater(fold).training_loss(); }
  double validation_loss(size_t fold) const override { return updater(fold).validation_loss(); }
  double stopping_loss(size_t fold) const override;
  double left_out_loss(size_t fold, int64_t round) const override;

  void set_gradients(size_t fold, const double* gradients, const double* hessians) override;
  void copy_scores(size_t fold, double* out) const override;
  void copy_scores_at(size_t fold, std::span<const int64_t> rows, double* out) const override;
  void copy_residuals(size_t fold, double* out) const override;
  void copy_hessians(size_t fold, double* out) const override;
  void copy_leaves(size_t tree, uint32_t* out) const override;
  void copy_sampled(size_t fold, int64_t round, uint8_t* out) const override;

 private:
  struct FoldModel {
    const BinMatrix& matrix;
    Key seed;
    ScoreUpdater updater;
    Buffer<uint32_t> leaf_of;
  };

  const ScoreUpdater& updater(size_t fold) const { return folds_.at(fold).updater; }
  bool samples_by_gradient() const {
    return settings_.gradient_sampling && settings_.subsample < 1;
  }
  uint32_t* leaves(size_t tree) const;
  RowSample sample(size_t fold, int64_t round) const;
  std::vector<double> cover(const TreeLearner& learner, const GrowingTree& grown) const;
  Tree grow_one(size_t index, int64_t round, LearnerLease lease);
  std::vector<double> leaf_values(const ScoreUpdater& updater, const LeafStats& leaves) const;

  const Dataset& data_;
  TreeSettings tree_settings_;
  Objective objective_;
  BoostingSettings settings_;
  LearnerPool learners_;
  SampleWeights weights_;
  std::optional<std::vector<double>> stopping_weights_;
  int leaf_width_;
  size_t trees_per_fold_;
  std::deque<FoldModel> folds_;
};

}  // namespace woodlot
