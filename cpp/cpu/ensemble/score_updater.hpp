// One fold model's scores on the rows, and the gradients and losses that follow from them.
#pragma once

#include "cpu/data/dataset.hpp"
#include "cpu/data/sample_weights.hpp"
#include "cpu/runtime/buffer.hpp"
#include "ensemble/fold_measures.hpp"
#include "tree/row_sample.hpp"

namespace woodlot {

class ScoreUpdater {
 public:
  // Changes the scores of rows [begin, end).
  using Move = std::function<void(size_t begin, size_t end)>;

  // With `custom_gradients` the objective gives only the losses, and `set_gradients` the rest.
  ScoreUpdater(const Dataset& data, const SampleWeights& weights, const Role* roles,
               const Objective& objective, bool custom_gradients);

  const Dataset& data() const { return data_; }
  const SampleWeights& weights() const { return weights_; }
  const AnyLoss& loss() const { return loss_; }
  const FoldMeasures& measures() const { return measures_; }
  int n_outputs() const { return n_outputs_; }
  const Role* roles() const { return roles_; }
  Role role(size_t row) const { return roles_ == nullptr ? Role::training : roles_[row]; }

  double* scores(int output) const { return scores_.data() + output * data_.n_rows(); }

  // Returns a function that gives a row's target less its score.
  auto errors(int output) const {
    return [y = data_.target.numbers, score = scores(output)](size_t i) { return y[i] - score[i]; };
  }

  // The residual is the negative gradient. Both are multiplied by the row's weight, and are zero
  // unless it is a training row.
  float* residuals(int output) const { return gradients_.data() + 2 * output * data_.n_rows(); }
  float* hessians(int output) const { return residuals(output) + data_.n_rows(); }

  // Recomputes the gradients and losses. `move` is first called once on each block of rows, so
  // that their scores are still in cache.
  void update(int n_threads, const Move& move);

  // Takes unweighted gradients and hessians, as rows × outputs. The hessians are not negative.
  void set_gradients(const double* gradients, const double* hessians);

  // Returns the unweighted loss of each of these rows.
  std::vector<double> row_losses(std::span<const Row> rows) const;

 private:
  struct Block;
  using Figures = std::vector<int64_t>;  // a `Tally`

  template <class Task>
  Figures pass(int n_threads, Task task);
  Figures evaluate(int n_threads, const Move& move);
  void read_weights(Block& block, Figures& tally) const;
  void measure_gradients(const Block& block, int output, Figures& tally) const;
  void add_losses(const Block& block, Figures& tally) const;

  const Dataset& data_;
  const SampleWeights& weights_;
  const Role* roles_;
  AnyLoss loss_;
  bool custom_gradients_;
  int n_outputs_;
  double damping_;
  bool bounded_residuals_;
  Buffer<double> scores_;
  Buffer<float> gradients_;
  FoldMeasures measures_;
};

}  // namespace woodlot
