// Sharing threads among several trees.
#pragma once

#include <deque>

#include "cpu/tree_builder.hpp"

namespace woodlot {

class Builders {
 public:
  Builders(const Peers& peers, int n_threads)
      : peers_(peers), n_threads_(n_threads), builders_(n_threads) {}
  Builders(const Builders&) = delete;

  const Peers& peers() const { return peers_; }
  int n_threads() const { return n_threads_; }
  TreeBuilder& operator[](int slot) { return builders_[slot]; }

  // Calls task(index, slot, n_threads) for each of n like jobs on tables of this many rows. A job
  // to a thread is the most efficient, so threads share a job only when there are too few. Peers
  // must meet their jobs in one order.
  template <class Task>
  void share(size_t n, size_t n_rows, Task task) {
    const size_t over = n % n_threads_;
    const size_t threads_of_use = std::min<size_t>(n_threads_, n_rows / (2 * RowSets::kBlock));
    const size_t n_apart = !peers_.alone()                           ? 0
                           : over == 1 || 2 * over <= threads_of_use ? n - over
                                                                     : n;
    parallel_for(n_apart, n_threads_, [&](size_t index, int slot) {
      checkpoint();
      task(index, slot, 1);
    });
    for (size_t index = n_apart; index < n; ++index) {
      checkpoint();
      task(index, 0, n_threads_);
    }
  }

 private:
  Peers peers_;
  int n_threads_;
  std::deque<TreeBuilder> builders_;
};

}  // namespace woodlot
