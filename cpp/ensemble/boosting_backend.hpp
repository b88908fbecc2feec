// What the boosting loop asks of the machine that it trains on.
#pragma once

#include "tree/row_sample.hpp"
#include "tree/tree.hpp"

namespace woodlot {

// Binning is done on the host for every back end, which may copy the bins to where it needs them.
class BinMatrix;

struct BoostingSettings {
  bool newton_gain = true;     // otherwise least squares
  bool vector_leaves = false;  // one tree a round for all outputs
  double subsample = 1.0;
  double max_step = kInfinity;
  bool custom_gradients = false;  // the caller sets them each round, and leaves take Newton steps
  const uint32_t* sample_keys = nullptr;  // if set, rows of one key are subsampled together
  // The subsample favours large gradients, and only finds the splits. All rows give leaf values.
  bool gradient_sampling = false;
};

// Raw scores for each fold model: those of each row, or one row of them for all.
struct WeightedScores {
  double weight;
  std::vector<std::span<const double>> by_fold;
};

// A back end owns the scores, gradients and rows of a whole fit, for several fold models. Arrays
// hold this worker's rows, and losses are taken over all workers. Scores and gradients are passed
// as rows × outputs.
class BoostingBackend {
 public:
  virtual ~BoostingBackend() = default;

  virtual size_t n_rows() const = 0;
  virtual size_t n_folds() const = 0;
  virtual size_t n_outputs() const = 0;
  virtual size_t trees_per_round() const = 0;

  // ---- Set-up.

  // Adds a fold model. With no `roles`, all rows train. The matrix and the roles must outlive the
  // back end.
  virtual void add_fold(const BinMatrix& matrix, const Role* roles, Key seed) = 0;

  // Starts the fold models, or starts them again, from the sum of these terms.
  virtual void set_scores(const std::vector<WeightedScores>& terms) = 0;

  // Sets each row's weight in `stopping_loss`.
  virtual void set_stopping_weights(std::span<const double> weights) = 0;

  // ---- Rounds. Only trees and scalars cross. A round is first queued, so that the back end can
  // take each fold model through many rounds without waiting for the others, or for the caller.

  // Queues a round whose trees are grown on the gradients. Their leaves hold full steps.
  virtual void grow(int64_t round) = 0;

  // Queues a round whose trees were grown before, fold by fold.
  virtual void revisit(std::vector<Tree> trees) = 0;

  // Queues a round whose trees keep their splits, but take their leaves' values, weights and counts
  // afresh from all the training rows.
  virtual void refit(std::vector<Tree> trees) = 0;

  // Has the round last queued move the scores by `rate` times its steps, and then update the
  // gradients and the losses.
  virtual void add_trees(double rate) = 0;

  // Runs the queued rounds, and those of other back ends of the same kind on the same threads.
  virtual void run(std::span<BoostingBackend* const> others) = 0;

  // Returns the trees of the oldest round that has been run but not taken, fold by fold.
  virtual std::vector<Tree> take_round() = 0;

  // Return the sum of the losses of each fold's training or validation rows, by sample weight.
  // They are those after the round last taken. All the other methods see the round last run.
  virtual std::vector<double> training_losses() const = 0;
  virtual std::vector<double> validation_losses() const = 0;

  // Returns the sum of the losses of the fold's validation rows, by stopping weight.
  virtual double stopping_loss(size_t fold) const = 0;

  // Returns the weighted mean loss of the fold's training rows that the round's subsample leaves
  // out, or NaN if there are none.
  virtual double left_out_loss(size_t fold, int64_t round) const = 0;

  // ---- Copies by row: for losses computed in Python, for the end of a fit, and for the trace.

  // Sets a fold's unweighted gradients and hessians, which needs `custom_gradients`. No hessian may
  // be negative.
  virtual void set_gradients(size_t fold, const double* gradients, const double* hessians) = 0;

  virtual void copy_scores(size_t fold, double* out) const = 0;
  virtual void copy_scores_at(size_t fold, std::span<const int64_t> rows, double* out) const = 0;

  // A residual is a negative gradient. Residuals and hessians are multiplied by the row's weight,
  // and are zero unless it is a training row.
  virtual void copy_residuals(size_t fold, double* out) const = 0;
  virtual void copy_hessians(size_t fold, double* out) const = 0;

  // Writes each row's leaf in one of the trees last grown, revisited or refitted.
  virtual void copy_leaves(size_t tree, uint32_t* out) const = 0;

  // Writes 1 for each row that gives the leaf values of the fold's trees in that round, else 0.
  virtual void copy_sampled(size_t fold, int64_t round, uint8_t* out) const = 0;

  // Writes what each row would add to the sums of a tree that was grown now, in that round: its
  // residuals, its weight and its count, which is 1. A row that is not drawn adds zeros.
  virtual void copy_terms(size_t tree, int64_t round, double* out) const = 0;
};

}  // namespace woodlot
