// What the host and the kernels both know of the rows. Every pointer is to the card's memory.
//
// A kernel is named by the struct that is its one argument. The struct also fixes its block size
// and any shared memory, so that a launch cannot disagree with the kernel.
#pragma once

#include "ensemble/gradient_terms.hpp"
#include "tree/row_sample.hpp"

#define WOODLOT_KERNEL_TRAITS(Name, threads)         \
  static constexpr const char* kName = "run_" #Name; \
  static constexpr uint32_t kThreads = threads

namespace woodlot::cuda {

inline constexpr uint32_t kWarp = 32;

// One feature's bins, row by row.
struct Column {
  const uint8_t* bins;
  bool is_wide;  // 16 bits a bin

  uint32_t at(Row row) const {
    return is_wide ? reinterpret_cast<const uint16_t*>(bins)[row] : bins[row];
  }
};

// A split, as a test of a row's bin.
struct Rule {
  Column column;
  const uint32_t* set;  // for categories, a bit for each bin that goes the other way from bin 0
  uint32_t last_left;
  bool missing_left;

  bool goes_left(uint32_t bin) const {
    if (set != nullptr) return (set[bin / 32] >> bin % 32 & 1) != missing_left;
    return bin == 0 ? missing_left : bin <= last_left;
  }
};

// The errors of one output: each row's target less its score.
struct Errors {
  const double *y, *scores;

  double at(Row row) const { return y[row] - scores[row]; }
};

}  // namespace woodlot::cuda
