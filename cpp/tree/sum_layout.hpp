// The fixed-point sums that describe a set of rows.
#pragma once

#include "common/maths.hpp"

namespace woodlot {

// What one row adds to the values.
enum class SumShape {
  pair,       // one value: a residual, a target, or its weight if it is of the second class
  one_class,  // its weight, to its class's value
  vector,     // a residual to each value
};

// Sums are `width` integers: the values, then the rows' weight with their count in its low bits.
// The weight of all rows together stays under 2^weight_bits, and each value under 2^62.
struct SumLayout {
  SumShape shape = SumShape::pair;
  int n_values = 1, width = 2, count_bits = 0;
  double value_unit = 1.0, weight_unit = 1.0;

  SumLayout() = default;

  SumLayout(SumShape shape, int n_values, int64_t total_rows)
      : shape(shape),
        n_values(n_values),
        width(shape == SumShape::vector ? (n_values + 4) / 4 * 4 : n_values + 1),
        count_bits(bits_for(total_rows)) {}

  int weight_bits() const { return std::min(51, 63 - count_bits); }
  int64_t one_row(int64_t weight) const { return (weight << count_bits) | 1; }
  int64_t weight(int64_t packed) const { return int64_t(uint64_t(packed) >> count_bits); }
  int64_t count(int64_t packed) const { return packed & ((int64_t{1} << count_bits) - 1); }

  // Returns how many integers stand for one row in a list of row stats.
  int row_width() const { return shape == SumShape::vector ? width : 2; }
};

}  // namespace woodlot
