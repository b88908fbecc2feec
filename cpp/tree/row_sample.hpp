// Which rows a tree is grown on, as plain data that any learner can read.
#pragma once

#include "common/maths.hpp"
#include "common/random.hpp"

namespace woodlot {

// What a row is to one fold model.
enum class Role : uint8_t { training, validation, unused };

// The rows that pass every test that is set. By default, all rows.
struct RowSample {
  const Role* roles = nullptr;       // only training rows pass
  const uint32_t* counts = nullptr;  // only rows that a bootstrap drew

  // Subsampling: only rows whose random bits, by place in the whole table, are within the limit.
  Key key = 0;
  uint32_t first_row = 0, limit = UINT32_MAX;
  const uint32_t* units = nullptr;  // if set, the bits go by these instead of by place

  bool is_subsampled() const { return limit != UINT32_MAX; }

  uint32_t bits_of(size_t row) const {
    return row_bits(key, units != nullptr ? units[row] : static_cast<uint32_t>(first_row + row));
  }

  bool has(size_t row) const {
    uint8_t in;
    mark(row, 1, &in);
    return in;
  }

  // Sets in[i] to 1 if row begin + i is in the sample, and otherwise to 0.
  void mark(size_t begin, size_t n, uint8_t* __restrict in) const {
    std::fill_n(in, n, 1);
    if (roles != nullptr) {
      for (size_t i = 0; i < n; ++i) in[i] &= roles[begin + i] == Role::training;
    }
    if (counts != nullptr) {
      for (size_t i = 0; i < n; ++i) in[i] &= counts[begin + i] > 0;
    }
    if (is_subsampled() && units != nullptr) {
      for (size_t i = 0; i < n; ++i) in[i] &= row_bits(key, units[begin + i]) <= limit;
    } else if (is_subsampled()) {
      const auto first = static_cast<uint32_t>(first_row + begin);
      for (size_t i = 0; i < n; ++i) in[i] &= row_bits(key, first + uint32_t(i)) <= limit;
    }
  }
};

}  // namespace woodlot
