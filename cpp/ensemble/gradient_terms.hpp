// What one row adds to the sums of a boosted tree. Every device computes it from this source.
#pragma once

#include "common/random.hpp"
#include "common/row_weights.hpp"
#include "tree/sum_layout.hpp"

namespace woodlot {

// The bits of a size sort as the size does.
inline uint32_t size_bits(float x) { return std::bit_cast<uint32_t>(x) & 0x7FFFFFFF; }
inline int64_t size_bits(double x) { return std::bit_cast<int64_t>(x) & INT64_MAX; }
inline uint32_t biased_exponent(float x) { return size_bits(x) >> 23; }

// Gives zero for a row of no weight, even if x is not finite. A mask, since selecting would make
// the read of x conditional, which is slow.
inline double times_weight(double x, double weight) {
  return std::bit_cast<double>(std::bit_cast<int64_t>(x * weight) & -int64_t{weight > 0});
}

// A pass over a fold model's rows fills in an array of integers. These are the places of its sums.
// The size bits of the largest loss follow, and then those of each output's residuals and hessians.
struct Tally {
  enum Place {
    kTrainingLoss,  // the losses wrap round when their scale is wrong
    kValidationLoss,
    kTrainingRows,
    kWeightExponents,
    kResidualExponents,
    kLargestLoss
  };

  static constexpr int kSums = kLargestLoss;
  static constexpr int largest_of(int output) { return kLargestLoss + 1 + 2 * output; }
  static constexpr int size(int n_outputs) { return largest_of(n_outputs); }
};

// The size of one row's residuals, and what the row weighs.
struct PilotRow {
  double residual, weight;
};

// The residuals of the outputs that one tree serves, and what each row weighs in its search.
struct TreeGradients {
  const float* gradients;  // each output's residuals, and then its hessians
  size_t n_rows;
  int n_outputs;
  bool by_hessian;  // rows weigh the mean of their hessians, or else their sample weights
  RowWeights weights;

  const float* residuals(int k) const { return gradients + 2 * size_t(k) * n_rows; }
  const float* hessians(int k) const { return residuals(k) + n_rows; }

  float weight(size_t row) const {
    if (!by_hessian) return static_cast<float>(weights.at(row));
    if (n_outputs == 1) return hessians(0)[row];
    double sum = 0.0;
    for (int k = 0; k < n_outputs; ++k) sum += hessians(k)[row];
    return static_cast<float>(sum / n_outputs);
  }

  PilotRow pilot(size_t row) const {
    double squares = 0.0;
    for (int k = 0; k < n_outputs; ++k) squares += double{residuals(k)[row]} * residuals(k)[row];
    return {std::sqrt(squares), weight(row)};
  }
};

// Minimal variance sampling (Ibragimov and Gusev, 2019). A row is drawn with a chance in proportion
// to √(g² + λh²), at most 1, and weighs the inverse of that chance.
struct GradientDraw {
  // A row's size is the length of its residuals and weight in these units. From the limit up, it is
  // always drawn.
  float residual_unit = 1, weight_unit = 1, limit = 0;

  bool draws_all() const { return limit == 0; }

  // A row's squares are that of its weight, to which that of each residual is added in turn.
  float square_of_weight(float weight) const {
    return (weight * weight_unit) * (weight * weight_unit);
  }
  float square_of_residual(float residual) const {
    return (residual * residual_unit) * (residual * residual_unit);
  }

  // Returns what the row's terms are multiplied by: at least 1, or 0 if the row is not drawn.
  float factor(float squares, uint32_t random_bits) const {
    const float size = std::sqrt(squares), inverse = limit / size;
    const float chance = float(int32_t(random_bits >> 8) + 1) * 0x1p-24f;
    const float if_drawn = inverse > 1.0f ? inverse : 1.0f;
    return chance * limit <= size ? if_drawn : 0.0f;
  }
};

// Turns a row's residual and weight, each times its factor, into integers. Rounding is random, so
// that it is unbiased, but keyed by the row's place in the whole table, so that it does not depend
// on who holds the row.
struct TermScales {
  SumLayout layout;
  bool quantized;
  double value_scale, weight_scale;
  Key key;

  struct Pair {
    int32_t value, weight;
  };

  // Terms are first given 16 bits of fraction, to which 16 random bits are added.
  Pair quantize(float residual, float weight, uint32_t place) const {
    const uint32_t dice = row_bits(key, place);
    return {(int32_t(residual * float(value_scale * 65536)) + int32_t(dice & 0xFFFF)) >> 16,
            (int32_t(weight * float(weight_scale * 65536)) + int32_t(dice >> 16)) >> 16};
  }

  int64_t exact_value(float residual) const { return nearest(residual * value_scale); }

  int64_t exact_weight(float weight, uint32_t place) const {
    const auto dice = int32_t(row_bits(key, place) >> 24);
    return layout.one_row(nearest(weight * weight_scale + (dice - 127.5) / 256));
  }
};

// Gives a row's weighted distance from its leaf's value, held within ±limit, in fixed point.
struct ClippedDistance {
  double limit, scale;

  int64_t term(double distance, double weight) const {
    // An unused row's distance may be NaN, which this order of comparisons turns into the limit.
    return nearest(std::max(-limit, std::min(limit, distance)) * weight * scale);
  }
};

}  // namespace woodlot
