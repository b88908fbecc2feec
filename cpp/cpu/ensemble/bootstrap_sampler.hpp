// Drawing rows with replacement.
#pragma once

#include "common/communicator.hpp"
#include "common/random.hpp"
#include "cpu/runtime/buffer.hpp"

namespace woodlot {

// Draw i is a keyed point in the whole table's total weight. Every worker makes every draw, and
// keeps those that fall among its own rows.
class BootstrapSampler {
 public:
  // All rows have the same chance, until they are weighed.
  BootstrapSampler(size_t n_rows, const Communicator& communicator)
      : n_rows_(n_rows),
        before_(communicator.first_row),
        here_(n_rows),
        total_(communicator.total_rows) {}

  // Makes the chances follow the weights. A row of weight 0 is never drawn.
  void weigh(const int64_t* weights, const Communicator& communicator, int n_threads);

  // Writes how often each row comes up in `n_draws`.
  void count(Key key, int64_t n_draws, int n_threads, uint32_t* counts) const;

 private:
  size_t n_rows_;
  uint64_t before_, here_, total_;  // the weight on earlier workers, on this one and on all
  bool weighted_ = false;
  int shift_ = 0;
  Buffer<uint64_t> ends_;  // where each row's stretch of the total weight ends
  Buffer<Row> guide_;      // the row at every 2^shift of weight
};

}  // namespace woodlot
