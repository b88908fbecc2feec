// The mean pinball loss of several quantiles of one target. Each has a score.
#pragma once

#include "objective/quantile.hpp"

namespace woodlot {

class MultiQuantileLoss {
 public:
  static constexpr std::string_view kName = "multi_quantile";
  static constexpr bool kBoundedResiduals = false;
  using Parameters = ByOutput;

  explicit MultiQuantileLoss(Parameters alphas) : alphas_(alphas) {}

  int n_outputs(TargetShape shape) const {
    return shape.n_classes == 0 && shape.n_targets == 1 ? alphas_.size : 0;
  }
  double damping(int) const { return 1.0; }

  template <class Emit>
  void evaluate(const LossBlock block, Emit emit) const {
    evaluate_each_output(block, 1, emit, [this](int k) {
      return [loss = QuantileLoss({alphas_.values[k]})](double y, double score) {
        return loss.at(y, score);
      };
    });
  }

  std::vector<double> leaf_values(const LeafStats& leaves) const {
    std::vector<double> values(leaves.gradient_sums().size());
    for (int k = 0; k < leaves.width(); ++k) {
      const int output = leaves.first_output() + k;
      const std::vector<double> steps = leaves.error_quantiles(alphas_.values[output], output);
      for (size_t leaf = 0; leaf < steps.size(); ++leaf)
        values[leaf * leaves.width() + k] = steps[leaf];
    }
    return values;
  }

 private:
  ByOutput alphas_;
};

}  // namespace woodlot
