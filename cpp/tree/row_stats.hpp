// What each row adds to a tree's sums. This is all that the grower knows of a family.
#pragma once

#include "tree/sum_layout.hpp"

namespace woodlot {

// A pair in one integer: 26 bits of value, 25 of weight and 13 of count. With terms under 2^12,
// no field overflows in a sum of kMostRows.
struct QuantizedPair {
  static constexpr int kTermBits = 12;
  static constexpr size_t kMostRows = (1 << 13) - 1;

  static int64_t one_row(int64_t value, int64_t weight) { return value << 38 | weight << 13 | 1; }
  static int64_t value(int64_t cell) { return cell >> 38; }
  static int64_t packed(int64_t cell, int count_bits) {
    return (cell >> 13 & ((1 << 25) - 1)) << count_bits | (cell & int64_t{kMostRows});
  }
};

class RowStats {
 public:
  static constexpr size_t kMostRows = 256;  // that are written at a time

  virtual ~RowStats() = default;

  SumLayout layout;
  bool quantized = false;  // pairs whose terms fit QuantizedPair
  bool has_target_values = false;

  // Writes rows [begin, begin + n), as layout.row_width() integers each, or as one if quantized.
  // One class is written as its number. `in` marks the sample's rows, and marks may be taken away.
  virtual void write(size_t begin, size_t n, uint8_t* in, int64_t* out) const = 0;

  // Returns the row's target, rounded as finely as the sums can tell targets apart. A node is pure
  // if all its rows have one target value.
  virtual double target_value(Row) const { return 0.0; }

  // Rows have different target values if their first stats, over their weights, differ by more.
  double target_tolerance = kInfinity;
};

}  // namespace woodlot
