// The Tweedie deviance. The score is the logarithm of the mean.
#pragma once

#include "objective/loss.hpp"

namespace woodlot {

class TweedieLoss : public PointwiseLoss<TweedieLoss> {
 public:
  static constexpr std::string_view kName = "tweedie";
  static constexpr bool kBoundedResiduals = false;
  using Parameters = std::array<double, 2>;

  explicit TweedieLoss(Parameters parameters) : power_(parameters[0]), unit_(parameters[1]) {}

  RowLoss at(double y, double score) const {
    const double a = y * exponential((1 - power_) * score), b = exponential((2 - power_) * score);
    const double y_power = y > 0 ? exponential((2 - power_) * logarithm(y)) : 0.0;
    return {(a - b) * unit_, ((power_ - 1) * a + (2 - power_) * b) * unit_,
            2 * (y_power / ((1 - power_) * (2 - power_)) - a / (1 - power_) + b / (2 - power_))};
  }

  std::vector<double> leaf_values(const LeafStats& leaves) const {
    return tweedie_steps(leaves, power_);
  }

 private:
  double power_;  // strictly between Poisson's 1 and gamma's 2
  double unit_;   // scales the residual and the hessian, so that a row counts about 1
};

}  // namespace woodlot
