// Least squares for several targets. Each is measured in a unit of its own, so that none drowns the
// others in the split search. Scores are in the targets' units, and the loss is their mean.
#pragma once

#include "objective/loss.hpp"

namespace woodlot {

class MultiSquaredError {
 public:
  static constexpr std::string_view kName = "multi_squared_error";
  static constexpr bool kBoundedResiduals = false;
  using Parameters = ByOutput;

  explicit MultiSquaredError(Parameters scales) : scales_(scales) {}

  int n_outputs(TargetShape shape) const {
    return shape.n_targets == scales_.size ? shape.n_targets : 0;
  }
  double damping(int) const { return 1.0; }

  template <class Emit>
  void evaluate(const LossBlock block, Emit emit) const {
    evaluate_each_output(block, block.n_outputs, emit, [this](int k) {
      return [unit = 1 / scales_.values[k]](double y, double score) {
        const double error = (y - score) * unit;
        return RowLoss{error, 1.0, error * error};
      };
    });
  }

  std::vector<double> leaf_values(const LeafStats& leaves) const {
    std::vector<double> steps = newton_steps(leaves);
    for (size_t i = 0; i < steps.size(); ++i)
      steps[i] *= scales_.values[leaves.first_output() + i % leaves.width()];
    return steps;
  }

 private:
  ByOutput scales_;
};

}  // namespace woodlot
