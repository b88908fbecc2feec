// What a loss must provide, and what it may ask of the rows.
#pragma once

#include <array>
#include <concepts>
#include <functional>
#include <string_view>
#include <type_traits>

#include "objective/leaf_values.hpp"

namespace woodlot {

// The residual is the negative gradient of the loss in the score. Neither is weighted.
struct Derivatives {
  double residual, hessian;
};

struct TargetShape {
  int n_classes, n_targets;  // no classes for numbers
};

// A parameter that has a value for each output. The values belong to the `Objective`.
struct ByOutput {
  const double* values;
  int size;
};

// Some rows, with room for their losses.
struct LossBlock {
#ifdef WOODLOT_KERNELS
  static constexpr size_t kMostRows = 1;  // on a GPU, each thread has a row of its own
#else
  static constexpr size_t kMostRows = 512;
#endif

  size_t n_rows;
  int n_outputs;
  const double* y;       // rows × targets: a number, or a class's position
  const double* scores;  // those of each output are `score_stride` after the last's
  size_t score_stride;
  double* losses;
  double* scratch;  // kMostRows for each output

  const double* scores_of(int output) const { return scores + output * score_stride; }
};

// What a loss may ask about all the training rows, on all workers. An error is y less the score.
class TrainingErrors {
 public:
  virtual ~TrainingErrors() = default;
  virtual double absolute_error_quantile(double alpha) const = 0;
};

template <class T>
concept Loss = requires(const T loss, typename T::Parameters parameters, const LossBlock block,
                        void (*emit)(int output, std::function<Derivatives(size_t row)>),
                        const LeafStats& leaves, TargetShape shape, int n) {
  // The name that Python makes it from, and the numbers: an array of them, or else `ByOutput`.
  { T::kName } -> std::convertible_to<std::string_view>;
  T(parameters);

  // A GPU is sent the object's bytes.
  requires std::is_trivially_copyable_v<T>;

  // This is true if no residual exceeds 1 in size. A small one then means that its row is settled.
  { T::kBoundedResiduals } -> std::convertible_to<bool>;

  // Returns how many scores a row has, or 0 if the loss does not suit such a target.
  { loss.n_outputs(shape) } -> std::same_as<int>;

  // Returns the factor on the hessians, a custom loss's too, given the number of outputs.
  { loss.damping(n) } -> std::same_as<double>;

  // Sets the block's losses, and calls emit(output, derivatives) for each output. That calls
  // derivatives(row) once for each row, in a loop that is inlined and must vectorise.
  loss.evaluate(block, emit);

  // Returns the step that each leaf takes, output by output.
  { loss.leaf_values(leaves) } -> std::same_as<std::vector<double>>;
};

// A loss that must see all rows' new scores before it evaluates any block.
template <class T>
concept PreparedLoss = requires(T loss, const TrainingErrors& errors) { loss.prepare(errors); };

struct RowLoss {
  double residual, hessian, loss;
};

// Evaluates independent outputs, and averages their losses. loss_of(output) gives a function of y
// and the score. There is either one target for all outputs, or one for each.
template <class Emit, class LossOf>
void evaluate_each_output(const LossBlock block, size_t n_targets, Emit emit, LossOf loss_of) {
  std::fill_n(block.losses, block.n_rows, 0.0);
  double y[LossBlock::kMostRows];
  for (int k = 0; k < block.n_outputs; ++k) {
    for (size_t i = 0; i < block.n_rows; ++i) y[i] = block.y[i * n_targets + k % n_targets];
    emit(k, [&y, block, at = loss_of(k), scores = block.scores_of(k),
             share = 1.0 / block.n_outputs](size_t i) {
      const RowLoss row = at(y[i], scores[i]);
      block.losses[i] += row.loss * share;
      return Derivatives{row.residual, row.hessian};
    });
  }
}

// The base of a loss with one score a row, which gives `RowLoss at(double y, double score)`.
template <class Derived>
class PointwiseLoss {
 public:
  int n_outputs(TargetShape shape) const { return shape.n_targets == 1; }
  double damping(int) const { return 1.0; }

  template <class Emit>
  void evaluate(const LossBlock block, Emit emit) const {
    emit(0, [block, self = static_cast<const Derived&>(*this)](size_t i) {
      const RowLoss row = self.at(block.y[i], block.scores[i]);
      block.losses[i] = row.loss;
      return Derivatives{row.residual, row.hessian};
    });
  }
};

}  // namespace woodlot
