// What a loss may ask about a tree's leaves, and the steps that several losses share.
#pragma once

#include <span>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// Weighted sums over a leaf. The hessian includes the L2 penalty.
struct GradientSum {
  double residual, hessian;
};

// Answers are by leaf, over its sampled rows on all workers. An error is y less the score.
class LeafStats {
 public:
  virtual ~LeafStats() = default;

  // Returns the sums of each leaf, for each of its outputs.
  virtual std::span<const GradientSum> gradient_sums() const = 0;

  // Returns the largest size of a Newton step.
  virtual double max_step() const = 0;

  // The outputs that the tree serves are [first_output, first_output + width).
  virtual int first_output() const = 0;
  virtual int width() const = 0;

  virtual std::vector<double> error_quantiles(double alpha, int output = 0) const = 0;

  // Moves each leaf's value by the mean of its errors' distances from it, each held within ±limit.
  virtual void add_clipped_means(double limit, std::span<double> values) const = 0;
};

// Returns Newton's step for each leaf, after shorten(step).
template <class Shorten>
std::vector<double> newton_steps(const LeafStats& leaves, Shorten shorten) {
  const double most = leaves.max_step();
  std::vector<double> steps;
  for (const auto [residual, hessian] : leaves.gradient_sums()) {
    steps.push_back(std::clamp(hessian > 0 ? shorten(residual / hessian) : 0.0, -most, most));
  }
  return steps;
}

inline std::vector<double> newton_steps(const LeafStats& leaves) {
  return newton_steps(leaves, [](double step) { return step; });
}

// Under a Tweedie loss, Newton's step can overshoot by any amount, and the exact minimum can be
// infinitely far. The shorter of the two is safe.
inline std::vector<double> tweedie_steps(const LeafStats& leaves, double power) {
  return newton_steps(leaves, [power](double step) {
    const double above = 1 + (2 - power) * step, below = 1 - (power - 1) * step;
    if (!(above > 1e-300 && below > 1e-300)) return step;
    const double exact = logarithm(above) - logarithm(below);
    return std::abs(exact) < std::abs(step) ? exact : step;
  });
}

}  // namespace woodlot
