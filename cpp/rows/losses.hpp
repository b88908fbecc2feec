// Each loss at one row, and the step that a leaf takes on it.
#pragma once

#include "core/maths.hpp"

namespace woodlot {

enum class LossKind { squared_error, absolute_error, huber, quantile, tweedie, binary, multiclass };

struct Loss {
  LossKind kind = LossKind::squared_error;
  double quantile = 0.5;  // the one to predict; for Huber, the share of errors that count as small
  double power = 1.5;     // Tweedie's: 1 is Poisson and 2 is gamma
  double unit = 1.0;      // scales Tweedie's residual and hessian, so that a row counts about 1
  double first_limit = 1.0;  // Huber's

  bool is_of_classes() const { return kind == LossKind::binary || kind == LossKind::multiclass; }

  // Whether a leaf's step is a quantile of its rows' errors, rather than a Newton step.
  bool steps_by_quantile() const {
    return kind == LossKind::absolute_error || kind == LossKind::huber ||
           kind == LossKind::quantile;
  }
};

// The residual is minus the loss's slope in the score, and the hessian is its curvature.
struct Point {
  double residual, hessian, loss;
};

struct SquaredError {
  Point operator()(double y, double score) const {
    return {y - score, 1.0, (y - score) * (y - score)};
  }
};

// `factor` 2 at quantile ½ is the absolute error.
struct Pinball {
  double quantile, factor;

  Point operator()(double y, double score) const {
    const double slope = factor * (y > score ? quantile : y < score ? quantile - 1 : 0.0);
    return {slope, 1.0, slope * (y - score)};
  }
};

// The limit follows the errors from round to round. The loss keeps the first, to stay comparable.
struct Huber {
  double limit, first_limit;

  Point operator()(double y, double score) const {
    const double error = y - score, size = std::abs(error);
    const double small = size < first_limit ? size : first_limit;
    const double held = error > limit ? limit : error < -limit ? -limit : error;
    return {held, 1.0, small * (size - small / 2)};
  }
};

// The score is the logarithm of the mean, and the loss is the deviance.
struct Poisson {
  double unit;

  Point operator()(double y, double score) const {
    const double mean = exponential(score);
    return {(y - mean) * unit, mean * unit, 2 * (y * (logarithm(y) - score) - y + mean)};
  }
};

struct Gamma {
  Point operator()(double y, double score) const {
    const double ratio = y * exponential(-score);
    return {ratio - 1, ratio, 2 * (ratio - 1 - (logarithm(y) - score))};
  }
};

struct Tweedie {
  double power, unit;

  Point operator()(double y, double score) const {
    const double a = y * exponential((1 - power) * score), b = exponential((2 - power) * score);
    const double own = y > 0 ? exponential((2 - power) * logarithm(y)) : 0.0;
    return {(a - b) * unit, ((power - 1) * a + (2 - power) * b) * unit,
            2 * (own / ((1 - power) * (2 - power)) - a / (1 - power) + b / (2 - power))};
  }
};

// The score is the log-odds of y = 1.
struct LogLoss {
  Point operator()(double y, double score) const {
    const double margin = y > 0 ? score : -score, odds = exponential(-std::abs(score));
    const double likelier = 1 / (1 + odds), other = odds * likelier;
    const double wrong = margin > 0 ? other : likelier;
    return {y > 0 ? wrong : -wrong, likelier * other,
            logarithm(1 + odds) - (margin < 0 ? margin : 0.0)};
  }
};

// From a leaf's summed residual and its summed hessian, penalty included.
inline double newton_step(const Loss& loss, double residual, double hessian) {
  if (!(hessian > 0)) return 0.0;
  const double step = residual / hessian;
  if (loss.kind != LossKind::tweedie) return step;
  // Newton's step can overshoot by any amount here, and the exact minimum can be infinitely far.
  // The shorter of the two is safe.
  const double above = 1 + (2 - loss.power) * step, below = 1 - (loss.power - 1) * step;
  if (!(above > 1e-300 && below > 1e-300)) return step;
  const double exact = logarithm(above) - logarithm(below);
  return std::abs(exact) < std::abs(step) ? exact : step;
}

}  // namespace woodlot
