// Drawing rows with replacement.
#pragma once

#include "core/random.hpp"
#include "rows/totals.hpp"

namespace woodlot {

// Draw i is a keyed point in the whole table's total weight. Every worker makes every draw, and
// keeps those that fall among its own rows.
class Draw {
 public:
  // All rows alike.
  Draw(size_t n_rows, const Peers& peers)
      : n_rows_(n_rows), before_(peers.first_row), own_(n_rows), total_(peers.total_rows) {}

  // In proportion to positive weights.
  void weigh(const int64_t* weights, const Peers& peers, int n_threads);

  // How often each row comes up in `n_draws`.
  void count(Key key, int64_t n_draws, int n_threads, uint32_t* counts) const;

 private:
  size_t n_rows_;
  uint64_t before_, own_, total_;
  bool weighted_ = false;
  int shift_ = 0;
  Buffer<uint64_t> ends_;  // of each row's stretch of the weight
  Buffer<Row> guide_;      // the row at every 2^shift of it
};

}  // namespace woodlot
