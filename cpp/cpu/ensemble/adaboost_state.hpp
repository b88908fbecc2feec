// AdaBoost's state by row: the weights, and how wrong the latest tree is on each.
#pragma once

#include "cpu/ensemble/bootstrap_sampler.hpp"
#include "cpu/strategy/strategy.hpp"

namespace woodlot {

// What AdaBoost.R2 makes of an error that is a share of the largest.
enum class ErrorShape { linear, square, exponential };

struct AdaBoostSettings {
  bool resample = false;
  ErrorShape error_shape = ErrorShape::linear;
};

class AdaBoostState {
 public:
  AdaBoostState(const BinMatrix& matrix, const Dataset& data, TreeSettings tree_settings,
                AdaBoostSettings settings, Key seed);

  // Grows this round's tree, and notes each row's loss under it, from 0 to 1.
  Tree grow(int64_t round);

  // Notes each row's loss under a tree that this round has grown before.
  void revisit(int64_t round, const Tree& tree);

  // Returns the rows' mean loss by weight or, for resampled classes, by draws.
  double error() const;
  bool is_right_on_all() const { return largest_error_ == 0; }

  // Multiplies each row's weight by e^(step × loss). With resampled classes, only the drawn rows
  // change, and together they keep the weight they had.
  void reweight(double step);

  size_t n_rows() const { return data_.n_rows(); }
  double weight(size_t row) const { return double(fixed_[row]) / double(total_); }
  double loss(size_t row) const { return losses_[row]; }
  uint32_t leaf(size_t row) const { return leaf_of_[row]; }
  uint32_t draws(size_t row) const { return settings_.resample ? counts_[row] : 1; }

 private:
  bool counts_only_draws() const { return settings_.resample && data_.target.n_classes > 0; }
  void draw_rows(int64_t round);
  void note_losses(const Tree& tree);
  void fix_weights();
  double log_drawn_weight() const;

  const BinMatrix& matrix_;
  const Dataset& data_;
  TreeSettings tree_settings_;
  AdaBoostSettings settings_;
  Key seed_;
  TreeLearner learner_;
  SampleWeights sample_weights_;
  std::unique_ptr<const ForestStrategy> strategy_;
  BootstrapSampler sampler_;
  Buffer<double> log_weights_, losses_;  // logarithms keep long runs from underflowing
  Buffer<int64_t> fixed_;
  int64_t total_ = 0;
  Buffer<uint32_t> counts_, leaf_of_;
  double largest_error_ = 0.0;
};

}  // namespace woodlot
