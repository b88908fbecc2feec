// Sharing threads among several trees.
#pragma once

#include <deque>

#include "cpu/learner/tree_learner.hpp"

namespace woodlot {

// What one job may use. No two running jobs share a slot, and slots are below the pool's threads.
struct LearnerLease {
  TreeLearner& learner;
  int slot, n_threads;
};

class LearnerPool {
 public:
  LearnerPool(const Communicator& communicator, int n_threads) : communicator_(communicator) {
    for (int slot = 0; slot < n_threads; ++slot) learners_.emplace_back(communicator, 1);
  }
  LearnerPool(const LearnerPool&) = delete;

  // Calls task(index, lease) for each of n like jobs on this many rows. A job to a thread is the
  // most efficient, so threads share a job only when there are too few. Workers must meet their
  // jobs in one order.
  template <class Task>
  void share(size_t n, size_t n_rows, Task task) {
    const auto run = [&](size_t index, int slot, int n_threads) {
      checkpoint();
      learners_[slot].set_threads(n_threads);
      task(index, LearnerLease{learners_[slot], slot, n_threads});
    };
    const int n_threads = static_cast<int>(learners_.size());
    const size_t over = n % n_threads;
    const size_t threads_of_use = std::min<size_t>(n_threads, n_rows / (2 * RowPartition::kBlock));
    const size_t n_apart = !communicator_.alone()                    ? 0
                           : over == 1 || 2 * over <= threads_of_use ? n - over
                                                                     : n;
    parallel_for(n_apart, n_threads, [&](size_t index, int slot) { run(index, slot, 1); });
    for (size_t index = n_apart; index < n; ++index) run(index, 0, n_threads);
  }

 private:
  const Communicator& communicator_;
  std::deque<TreeLearner> learners_;
};

}  // namespace woodlot
