// What a row adds to the sums of a tree that is grown on the target itself.
#pragma once

#include "common/random.hpp"
#include "cpu/data/dataset.hpp"
#include "cpu/strategy/bag.hpp"
#include "tree/row_stats.hpp"

namespace woodlot {

// Writes a pair for each row: value_of(row, weight), and then its weight and count.
template <class ValueOf>
void write_pairs(TreeWeights weights, SumLayout layout, size_t begin, size_t n, int64_t* out,
                 ValueOf value_of) {
  vectorised([=] {
    int64_t weight[RowStats::kMostRows];
    for (size_t i = 0; i < n; ++i) weight[i] = weights[begin + i];
    int64_t* __restrict const pairs = out;
    for (size_t i = 0; i < n; ++i) {
      pairs[2 * i] = value_of(begin + i, weight[i]);
      pairs[2 * i + 1] = layout.one_row(weight[i]);
    }
  });
}

// A row adds its weight to its class. In the shape of a pair, only the second class is summed.
class ClassStats final : public RowStats {
 public:
  ClassStats(const int32_t* labels, SumLayout sums, TreeWeights weights)
      : labels_(labels), weights_(weights) {
    layout = sums;
    layout.value_unit = layout.weight_unit = weights.unit();
  }

  void write(size_t begin, size_t n, uint8_t*, int64_t* out) const override {
    const int32_t* const y = labels_;
    const auto if_second = [y](size_t row, int64_t weight) { return -int64_t{y[row]} & weight; };
    if (layout.shape == SumShape::pair)
      return write_pairs(weights_, layout, begin, n, out, if_second);
    write_pairs(weights_, layout, begin, n, out, [y](size_t row, int64_t) { return y[row]; });
  }

 private:
  const int32_t* labels_;
  TreeWeights weights_;
};

// One numeric target. It is summed as its distance from `centre`, which is at most `reach`.
struct NumericTarget {
  NumericTarget(const Dataset& data, int target, bool may_shift)
      : first(data.target.numbers + target), step(data.target.n_targets) {
    const double high = largest_over(data, [self = *this](size_t row) { return self[row]; });
    const double low = -largest_over(data, [self = *this](size_t row) { return -self[row]; });
    centre = may_shift ? std::clamp(0.0, low, high) : 0.0;
    reach = std::max(high - centre, centre - low);
    rounding_scale = scale_for(reach, term_bits(data.communicator.total_rows) - 2);
  }

  double operator[](size_t row) const { return first[row * step]; }
  int64_t rounded(size_t row) const { return nearest(((*this)[row] - centre) * rounding_scale); }
  int64_t term(double y, double scale, int64_t weight) const {
    return static_cast<int64_t>((y - centre) * scale * double(weight));
  }

  const double* first;
  size_t step;
  double centre = 0.0, reach = 0.0, rounding_scale = 1.0;
};

// A row adds its weighted target, times `scale`.
class NumberStats : public RowStats {
 public:
  NumberStats(std::span<const NumericTarget> targets, double scale, TreeWeights weights,
              int64_t total_rows, SumShape shape = SumShape::pair)
      : targets_(targets), scale_(scale), weights_(weights) {
    layout = SumLayout(shape, int(targets.size()), total_rows);
    layout.weight_unit = weights.unit();
    layout.value_unit = weights.unit() / scale;
    has_target_values = true;
    target_tolerance = 4 * (1 + scale / targets[0].rounding_scale);
  }

  void write(size_t begin, size_t n, uint8_t*, int64_t* out) const override {
    const auto term = [y = targets_[0], scale = scale_](size_t row, int64_t weight) {
      return y.term(y.first[row], scale, weight);
    };
    write_pairs(weights_, layout, begin, n, out, term);
  }

  double target_value(Row row) const override { return double(targets_[0].rounded(row)); }

 protected:
  std::span<const NumericTarget> targets_;
  double scale_;
  TreeWeights weights_;
};

// A row adds each of its weighted targets, times `scale`.
class SeveralTargetsStats final : public NumberStats {
 public:
  SeveralTargetsStats(std::span<const NumericTarget> targets, double scale, TreeWeights weights,
                      int64_t total_rows)
      : NumberStats(targets, scale, weights, total_rows, SumShape::vector) {}

  void write(size_t begin, size_t n, uint8_t*, int64_t* __restrict out) const override {
    for (size_t row = begin; row < begin + n; ++row) {
      const int64_t weight = weights_[row];
      for (const NumericTarget& y : targets_) *out++ = y.term(y[row], scale_, weight);
      *out++ = layout.one_row(weight);
      out = std::fill_n(out, layout.width - layout.n_values - 1, 0);
    }
  }

  // Returns a hash of the row's targets.
  double target_value(Row row) const override {
    int64_t hash = targets_[0].rounded(row);
    for (const NumericTarget& y : targets_.subspan(1)) {
      hash = child_key(child_key(hash, 0), y.rounded(row)) >> 11;
    }
    return double(hash);
  }
};

}  // namespace woodlot
