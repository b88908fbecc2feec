// The kernels that keep the fold models' scores, gradients and losses. Their blocks share the rows
// along x, in any number, and along y is the task.
#pragma once

#include "common/exact_sum.hpp"
#include "cuda/kernels/arguments.hpp"

namespace woodlot::cuda {

// One fold model's rows. Scores and gradients are stored output by output.
struct FoldRows {
  Row n_rows;
  int n_outputs, n_targets;
  const double* y;  // rows × targets: a number, or a class's position
  RowWeights weights;
  const Role* roles;
  double* scores;
  float* gradients;  // each output's residuals, and then its hessians
  double damping;

  Role role(Row row) const { return roles == nullptr ? Role::training : roles[row]; }
  double training_weight(Row row) const { return weights.at(row) * (role(row) == Role::training); }
  double* scores_of(int output) const { return scores + size_t(output) * n_rows; }
  float* residuals(int output) const { return gradients + 2 * size_t(output) * n_rows; }
  float* hessians(int output) const { return residuals(output) + n_rows; }
};

// One of AnyLoss's alternatives.
struct LossBytes {
  int index;
  alignas(8) unsigned char bytes[32];
};

// Adds a multiple of scores that are given as rows × outputs, or as one row for all.
struct AddScores {
  WOODLOT_KERNEL_TRAITS(AddScores, 256);
  FoldRows fold;
  const double* given;
  size_t stride;
  double weight;
};

// Moves each row's score by its leaf's step.
struct MoveScores {
  WOODLOT_KERNEL_TRAITS(MoveScores, 256);
  struct Task {
    double* scores;
    const uint32_t* leaves;
    const double* steps;
  };
  Row n_rows;
  const Task* tasks;
};

// Evaluates the loss, and adds it to the tally.
struct Evaluate {
  WOODLOT_KERNEL_TRAITS(Evaluate, 256);
  struct Task {
    FoldRows fold;
    LossBytes loss;
    double loss_scale;
    int64_t* tally;
  };
  const Task* tasks;
  bool sets_gradients;
  double* losses;   // if set, each row's unweighted loss is written here
  double* scratch;  // a value for each output, for each thread of the grid
};

// Takes a custom loss's gradients and hessians, as rows × outputs.
struct SetGradients {
  WOODLOT_KERNEL_TRAITS(SetGradients, 256);
  FoldRows fold;
  const double *gradients, *hessians;
};

// Fills in the rest of the tally. Along z is the output.
struct MeasureGradients {
  WOODLOT_KERNEL_TRAITS(MeasureGradients, 256);
  const Evaluate::Task* tasks;
};

// Sums the weights of some rows, and their weighted losses. The sums' scales come from a first
// launch, which finds the largest terms.
struct SumLosses {
  WOODLOT_KERNEL_TRAITS(SumLosses, 256);
  struct Total {
    int64_t largest, sum[2];
  };
  FoldRows fold;
  Role role;
  RowSample left_out;  // if it is subsampled, its rows do not count
  const double *weights, *losses;
  ExactSum weight_sum, loss_sum;
  Total *of_weights, *of_losses;
};

// Copies some rows' scores, as rows × outputs.
struct GatherScores {
  WOODLOT_KERNEL_TRAITS(GatherScores, 256);
  FoldRows fold;
  const int64_t* rows;
  size_t n;
  double* out;
};

}  // namespace woodlot::cuda
