// The gain of every cut of an ordered list of bins, in loops that a compiler can vectorise.
#pragma once

#include "tree/sum_layout.hpp"

namespace woodlot {

// A score is a gain's bits, rounded to 32 of mantissa, above the cut's position counted downwards.
// One maximum then finds the best cut, treats gains that differ by rounding as equal, and prefers
// the lowest threshold.
inline constexpr int64_t kNoScore = -1, kPositionMask = (1 << 20) - 1;

inline int64_t rounded_gain(double gain) {
  return (std::bit_cast<int64_t>(gain) + (kPositionMask + 1) / 2) & ~kPositionMask;
}

// One side of the cuts: running sums, a constant to add to each, and the whole node's sum.
struct RunningSums {
  const int64_t* sums;
  int64_t extra, total;

  int64_t left(int64_t cut) const { return sums[cut] + extra; }
  int64_t right(int64_t cut) const { return total - extra - sums[cut]; }
};

// The rules for a cut, in the units of the sums.
struct CutRules {
  SumLayout layout;
  int64_t min_rows, min_weight;
  double l2;

  double weight(int64_t packed) const { return small_to_double(layout.weight(packed)) + l2; }

  bool allows(int64_t left, int64_t right) const {
    return (layout.count(left) >= min_rows) & (layout.count(right) >= min_rows) &
           (layout.weight(left) >= min_weight) & (layout.weight(right) >= min_weight);
  }
};

// Turns the scores of one node's cuts into the fall in weighted impurity.
struct GainScale {
  double unit = 0.0, offset = 0.0;
  // A gain must exceed this. An impure node is split even for no gain, as the next split may have
  // some.
  double least = -1.0;

  double gain(int64_t score) const {
    return std::bit_cast<double>(score & ~kPositionMask) * unit + offset;
  }
  bool is_enough(int64_t score) const { return score >= 0 && gain(score) > least; }
};

inline int64_t cut_score(double gain, bool allowed, int64_t cut) {
  return allowed ? rounded_gain(gain) | (kPositionMask - 2 * cut) : kNoScore;
}

// Positions are two apart, so a score less one ranks between its own cut and the next.
inline int64_t just_below(int64_t score) { return score - 1; }
inline bool is_just_below(int64_t score) { return score % 2 == 0; }

inline int cut_of(int64_t score) { return static_cast<int>(~score & kPositionMask) / 2; }
inline int64_t gain_bits_of(int64_t score) { return score & ~kPositionMask; }

// Squared error, Newton and Gini are one formula. With sums L and R on weights a and b,
//   L²/a + R²/b = (Lb − Ra)² / (ab (a + b)) + (L + R)² / (a + b),
// and only (Lb − Ra)² / ab depends on the cut. Gini is the squared error of the class indicators.

// Returns Lb − Ra.
inline double contrast(int64_t cut, RunningSums value, RunningSums weight, CutRules rules) {
  return to_double(value.left(cut)) * rules.weight(weight.right(cut)) -
         to_double(value.right(cut)) * rules.weight(weight.left(cut));
}

// `direction` is 1 if the mean must rise from left to right, -1 if it must fall, and else 0.
// Of equal gains, the cut with the lowest `position` scores best.
inline int64_t score_of_one_value(int64_t cut, int64_t position, RunningSums value,
                                  RunningSums weight, CutRules rules, double direction) {
  const int64_t left = weight.left(cut), right = weight.right(cut);
  const double a = rules.weight(left), b = rules.weight(right);
  const double d = contrast(cut, value, weight, rules);
  const bool allowed = rules.allows(left, right) & (d * direction <= 0.0);
  return cut_score(d * d / (a * b), allowed, position);
}

inline int64_t best_of_one_value(int n, RunningSums value, RunningSums weight, CutRules rules,
                                 double direction) {
  int64_t best = kNoScore;
  for (int64_t cut = 0; cut < n; ++cut) {
    best = std::max(best, score_of_one_value(cut, cut, value, weight, rules, direction));
  }
  return best;
}

inline void add_squared_contrast(int n, RunningSums value, RunningSums weight, CutRules rules,
                                 double* __restrict gains) {
  for (int cut = 0; cut < n; ++cut) {
    const double d = contrast(cut, value, weight, rules);
    gains[cut] += d * d;
  }
}

// Returns the sum of a cut's squared contrasts, in the order that vector leaves use for a number's
// thresholds: four sums take every fourth value. With the node's sum T, Lb − Ra is L (a + b) − Ta.
template <class ValueOf>
double contrasts_in_fours(int64_t cut, ValueOf value_of, RunningSums weight, CutRules rules) {
  const double a = rules.weight(weight.left(cut)), both = rules.weight(weight.total) + rules.l2;
  const auto squares_from = [&](int first) {
    double squares = 0.0;
    for (int lane = first; lane < rules.layout.n_values; lane += 4) {
      const RunningSums value = value_of(lane);
      const double d = double(value.left(cut)) * both - double(value.total) * a;
      squares += d * d;
    }
    return squares;
  };
  return (squares_from(0) + squares_from(1)) + (squares_from(2) + squares_from(3));
}

inline int64_t score_of_contrasts(int64_t cut, double squares, RunningSums weight, CutRules rules) {
  const int64_t left = weight.left(cut), right = weight.right(cut);
  const double gain = squares / (rules.weight(left) * rules.weight(right));
  return cut_score(gain, rules.allows(left, right), cut);
}

inline int64_t best_of_contrasts(int n, const double* gains, RunningSums weight, CutRules rules) {
  int64_t best = kNoScore;
  for (int cut = 0; cut < n; ++cut) {
    best = std::max(best, score_of_contrasts(cut, gains[cut], weight, rules));
  }
  return best;
}

// Entropy's gain is the information between side and class: Σ w ln(w / the w expected by chance).
inline void add_information(int n, RunningSums value, RunningSums weight, CutRules rules,
                            double* __restrict gains) {
  const double share = small_to_double(value.total) / rules.weight(weight.total);
  for (int cut = 0; cut < n; ++cut) {
    const double left = small_to_double(value.left(cut)), right = small_to_double(value.right(cut));
    gains[cut] += left * logarithm(left / (rules.weight(weight.left(cut)) * share)) +
                  right * logarithm(right / (rules.weight(weight.right(cut)) * share));
  }
}

// Poisson's gain is the information between side and target. A side without any of the target
// would predict 0, for which the deviance of new rows is infinite.
inline void forbid_empty_sides(int n, RunningSums value, double* __restrict gains) {
  for (int cut = 0; cut < n; ++cut) {
    gains[cut] = (value.left(cut) > 0) & (value.right(cut) > 0) ? gains[cut] : -kInfinity;
  }
}

inline void forbid_wrong_direction(int n, RunningSums value, RunningSums weight, CutRules rules,
                                   double direction, double* __restrict gains) {
  for (int cut = 0; cut < n; ++cut) {
    const double d = contrast(cut, value, weight, rules);
    gains[cut] = d * direction <= 0.0 ? gains[cut] : -kInfinity;
  }
}

inline int64_t best_of_information(int n, const double* gains, RunningSums weight, CutRules rules) {
  int64_t best = kNoScore;
  for (int cut = 0; cut < n; ++cut) {
    const bool allowed =
        rules.allows(weight.left(cut), weight.right(cut)) & (gains[cut] > -kInfinity);
    best = std::max(best, cut_score(gains[cut] > 0.0 ? gains[cut] : 0.0, allowed, cut));
  }
  return best;
}

}  // namespace woodlot
