// The fold models' scores on the card, and the gradients and losses that follow from them.
#pragma once

#include "cpu/data/sample_weights.hpp"
#include "cuda/device.hpp"
#include "cuda/kernels/scores.hpp"
#include "ensemble/boosting_backend.hpp"
#include "ensemble/fold_measures.hpp"

namespace woodlot::cuda {

// Each launch serves all the fold models.
class DeviceScores {
 public:
  struct Fold {
    FoldRows rows;
    FoldMeasures measures;
    AnyLoss loss;
    DeviceArray<Role> roles;
    DeviceArray<double> scores;
    DeviceArray<float> gradients;
  };

  DeviceScores(Device& device, const Dataset& data, const Objective& objective,
               bool custom_gradients);

  void add_fold(const Role* roles);
  const Fold& operator[](size_t fold) const { return folds_.at(fold); }

  // Sets the scores to the sum of these terms.
  void set(const std::vector<WeightedScores>& terms);

  // Recomputes the gradients and losses, once the scores have changed.
  void update();

  // Takes unweighted gradients and hessians, as rows × outputs.
  void set_gradients(size_t fold, const double* gradients, const double* hessians);

  struct LossTotals {
    double weight, loss;
  };

  // Returns the exact sums of the weights and weighted losses of the fold's rows that have this
  // role. If `left_out` is a subsample, its rows do not count.
  LossTotals sum_losses(size_t fold, Role role, const RowSample& left_out, const double* weights);

  // Copies the scores of these rows, as rows × outputs.
  void copy_scores_at(size_t fold, std::span<const int64_t> rows, double* out);

 private:
  Evaluate::Task task_of(const Fold& fold, int64_t* tally) const;
  std::vector<int64_t> evaluate();

  Device& device_;
  Stream& stream_;
  const Objective& objective_;
  bool custom_gradients_;
  size_t n_rows_;
  int n_outputs_, n_targets_;
  DeviceArray<double> y_, weight_values_, parameters_;
  RowWeights weights_;
  std::vector<Fold> folds_;
};

}  // namespace woodlot::cuda
