// Huber's loss: squared for errors within a limit, and linear beyond it.
#pragma once

#include "objective/loss.hpp"

namespace woodlot {

class HuberLoss : public PointwiseLoss<HuberLoss> {
 public:
  static constexpr std::string_view kName = "huber";
  static constexpr bool kBoundedResiduals = false;
  using Parameters = std::array<double, 2>;

  explicit HuberLoss(Parameters parameters) : alpha_(parameters[0]), first_limit_(parameters[1]) {}

  void prepare(const TrainingErrors& errors) {
    limit_ = errors.absolute_error_quantile(alpha_);
    // If nearly all errors are zero, a limit of zero would hide the others.
    if (limit_ == 0) limit_ = kInfinity;
  }

  RowLoss at(double y, double score) const {
    const double error = y - score, size = std::abs(error);
    const double small = size < first_limit_ ? size : first_limit_;
    const double clipped = error > limit_ ? limit_ : error < -limit_ ? -limit_ : error;
    return {clipped, 1.0, small * (size - small / 2)};
  }

  // A leaf starts at the median and moves by the mean of the clipped errors (Friedman, 2001).
  std::vector<double> leaf_values(const LeafStats& leaves) const {
    std::vector<double> values = leaves.error_quantiles(0.5);
    leaves.add_clipped_means(limit_, values);
    return values;
  }

 private:
  double alpha_;  // the share of errors that count as small
  // The limit follows the errors from round to round. The loss keeps the first, to stay comparable.
  double first_limit_, limit_ = kInfinity;
};

}  // namespace woodlot
