#include "cuda/kernels/scores.hpp"
#include "cuda/kernels/warp.hpp"
#include "objective/losses.hpp"

namespace woodlot::cuda {

template <class... Alternatives, class Visit>
void visit_loss(const std::variant<Alternatives...>*, const LossBytes& loss, Visit visit) {
  int index = 0;
  ((index++ == loss.index ? visit(*reinterpret_cast<const Alternatives*>(loss.bytes)) : void()),
   ...);
}

inline void set_gradient(const FoldRows& fold, Row row, int output, Derivatives derivatives) {
  const double weight = fold.training_weight(row);
  fold.residuals(output)[row] = float(times_weight(derivatives.residual, weight));
  fold.hessians(output)[row] = float(times_weight(derivatives.hessian * fold.damping, weight));
}

WOODLOT_KERNEL(AddScores) {
  for_each_item(a.fold.n_rows, [&](Row row) {
    for (int output = 0; output < a.fold.n_outputs; ++output) {
      a.fold.scores_of(output)[row] += a.weight * a.given[row * a.stride + output];
    }
  });
}

WOODLOT_KERNEL(MoveScores) {
  const MoveScores::Task task = a.tasks[blockIdx.y];
  for_each_item(a.n_rows, [&](Row row) { task.scores[row] += task.steps[task.leaves[row]]; });
}

// A thread gives the loss a block of one row.
WOODLOT_KERNEL(Evaluate) {
  const Evaluate::Task& task = a.tasks[blockIdx.y];
  const FoldRows fold = task.fold;
  const double scale = task.loss_scale;
  double* const scratch =
      a.scratch + (blockIdx.y * threads_in_grid() + place_in_grid()) * fold.n_outputs;
  uint64_t of_training = 0, of_validation = 0;
  int64_t largest = 0;
  visit_loss(static_cast<const AnyLoss*>(nullptr), task.loss, [&](const auto loss) {
    for_each_item(fold.n_rows, [&](Row row) {
      double row_loss;
      const double* const y = fold.y + size_t{row} * fold.n_targets;
      const LossBlock block{1,           fold.n_outputs, y,      fold.scores + row,
                            fold.n_rows, &row_loss,      scratch};
      loss.evaluate(block, [&](int output, auto derivatives_of) {
        const Derivatives derivatives = derivatives_of(0);
        if (a.sets_gradients) set_gradient(fold, row, output, derivatives);
      });
      if (a.losses != nullptr) a.losses[row] = row_loss;
      const double weight = fold.weights.at(row) * (fold.role(row) != Role::unused);
      const double term = times_weight(row_loss, weight);
      const uint64_t fixed = nearest(term * scale);
      largest = std::max(largest, size_bits(term));
      of_training += fold.role(row) == Role::training ? fixed : 0;
      of_validation += fold.role(row) == Role::training ? 0 : fixed;
    });
  });
  add_from_warp(task.tally + Tally::kTrainingLoss, of_training);
  add_from_warp(task.tally + Tally::kValidationLoss, of_validation);
  raise_from_warp(task.tally + Tally::kLargestLoss, largest);
}

WOODLOT_KERNEL(SetGradients) {
  for_each_item(a.fold.n_rows, [&](Row row) {
    for (int output = 0; output < a.fold.n_outputs; ++output) {
      const size_t at = size_t{row} * a.fold.n_outputs + output;
      set_gradient(a.fold, row, output, {-a.gradients[at], a.hessians[at]});
    }
  });
}

WOODLOT_KERNEL(MeasureGradients) {
  const FoldRows fold = a.tasks[blockIdx.y].fold;
  int64_t* const tally = a.tasks[blockIdx.y].tally;
  const int output = blockIdx.z;
  uint32_t residual = 0, hessian = 0;
  uint64_t n_training = 0, weight_exponents = 0, residual_exponents = 0;
  for_each_item(fold.n_rows, [&](Row row) {
    residual = std::max(residual, size_bits(fold.residuals(output)[row]));
    hessian = std::max(hessian, size_bits(fold.hessians(output)[row]));
    residual_exponents += biased_exponent(fold.residuals(output)[row]);
    if (output > 0) return;
    n_training += fold.role(row) == Role::training;
    weight_exponents += biased_exponent(float(fold.training_weight(row)));
  });
  raise_from_warp(tally + Tally::largest_of(output), residual);
  raise_from_warp(tally + Tally::largest_of(output) + 1, hessian);
  add_from_warp(tally + Tally::kResidualExponents, residual_exponents);
  add_from_warp(tally + Tally::kTrainingRows, n_training);
  add_from_warp(tally + Tally::kWeightExponents, weight_exponents);
}

WOODLOT_KERNEL(SumLosses) {
  const auto add_up = [&](const ExactSum& exact, SumLosses::Total* total, auto term_of) {
    int64_t largest = 0;
    uint64_t whole = 0, rest = 0;
    for_each_item(a.fold.n_rows, [&](Row row) {
      if (a.fold.role(row) != a.role || (a.left_out.is_subsampled() && a.left_out.has(row))) return;
      const double term = term_of(row) * (a.weights == nullptr ? 1.0 : a.weights[row]);
      int64_t parts[2] = {};
      exact.add(term, parts);
      whole += parts[0], rest += parts[1];
      largest = std::max(largest, size_bits(term));
    });
    raise_from_warp(&total->largest, largest);
    add_from_warp(&total->sum[0], whole);
    add_from_warp(&total->sum[1], rest);
  };
  add_up(a.weight_sum, a.of_weights, [](Row) { return 1.0; });
  add_up(a.loss_sum, a.of_losses, [&](Row row) { return a.losses[row]; });
}

WOODLOT_KERNEL(GatherScores) {
  const int width = a.fold.n_outputs;
  for_each_item(a.n * width,
                [&](size_t i) { a.out[i] = a.fold.scores_of(i % width)[a.rows[i / width]]; });
}

}  // namespace woodlot::cuda
