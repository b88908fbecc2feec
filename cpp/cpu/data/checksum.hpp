// Recognising the rows that a model was trained on.
#pragma once

#include "common/random.hpp"
#include "cpu/data/bin_column.hpp"
#include "cpu/runtime/simd.hpp"

namespace woodlot {

// Returns a hash of this worker's rows of a column. The workers' hashes add up, modulo 2^64.
template <class T>
uint64_t checksum(const T* column, size_t n_rows, int64_t first_row, Key key) {
  return vectorised([=] {
    uint64_t sum = 0;
    for (size_t row = 0; row < n_rows; ++row) {
      const uint32_t bits = row_bits(key, static_cast<uint32_t>(first_row + row)) | 1;
      sum += sizeof(T) < 8 ? uint64_t{bits} * uint32_t(column[row]) : child_key(column[row], bits);
    }
    return sum;
  });
}

inline uint64_t checksum(const SparseColumn& column, Key key) {
  uint64_t sum = 0;
  for (size_t i = 0; i < column.size(); ++i)
    sum += uint64_t{row_bits(key, column.rows()[i]) | 1} * (column.bins()[i] + 1);
  return sum;
}

}  // namespace woodlot
