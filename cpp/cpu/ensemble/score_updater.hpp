// One fold model's scores on the rows, and the gradients and losses that follow from them.
#pragma once

#include "cpu/data/dataset.hpp"
#include "cpu/data/sample_weights.hpp"
#include "cpu/runtime/buffer.hpp"
#include "objective/objective.hpp"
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
  const Objective& objective() const { return objective_; }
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

  // Return the largest size of each output's residuals, and of its hessians.
  std::span<const float> largest_residuals() const { return largest_residuals_; }
  std::span<const float> largest_hessians() const { return largest_hessians_; }

  // Tells whether the typical residual is within a few powers of two of the largest, as quantized
  // sums need it to be.
  bool residuals_are_alike() const { return residuals_are_alike_; }

  // Return the weighted sums of the losses over all workers.
  double training_loss() const { return training_loss_; }
  double validation_loss() const { return validation_loss_; }

 private:
  struct Block;

  // What a pass finds. Sizes are kept as their bits, which sort as they do.
  struct Tally {
    enum Sum {
      kTrainingLoss,
      kValidationLoss,
      kTrainingRows,
      kWeightExponents,
      kResidualExponents,
      kSums
    };

    explicit Tally(int n_outputs) : largest(2 * n_outputs + 1) {}

    // Losses wrap round when their scale is wrong.
    void add(int sum, uint64_t term) { sums[sum] = int64_t(uint64_t(sums[sum]) + term); }
    void merge(const Tally& other);

    std::array<int64_t, kSums> sums{};
    std::vector<int64_t> largest;  // each output's residual and hessian, then the loss
  };

  template <class Task>
  Tally pass(int n_threads, Task task);
  Tally evaluate(int n_threads, const Move& move);
  void read_weights(Block& block, Tally& tally) const;
  void measure_gradients(const Block& block, int output, Tally& tally) const;
  void add_losses(const Block& block, Tally& tally) const;
  bool note_gradients(const Tally& tally);

  const Dataset& data_;
  const SampleWeights& weights_;
  const Role* roles_;
  Objective objective_;
  bool custom_gradients_;
  int n_outputs_;
  double damping_;
  bool bounded_residuals_;
  Buffer<double> scores_;
  Buffer<float> gradients_;

  std::vector<float> largest_residuals_, largest_hessians_;
  bool residuals_are_alike_ = false;
  double loss_scale_ = 0.0, training_loss_ = 0.0, validation_loss_ = 0.0;
};

}  // namespace woodlot
