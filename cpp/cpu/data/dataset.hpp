// What every family trains on, apart from the features.
#pragma once

#include "common/communicator.hpp"
#include "cpu/runtime/row_loops.hpp"

namespace woodlot {

struct Target {
  size_t n_rows = 0;
  int n_classes = 0;                // 0 for numbers
  const int32_t* labels = nullptr;  // positions among the classes
  const double* numbers = nullptr;  // rows × n_targets
  int n_targets = 1;
};

// This worker's rows. The arrays belong to the caller.
struct Dataset {
  Target target;
  const double* weights;  // scaled to a mean of 1; null if all are 1
  Communicator communicator;
  int n_threads;

  size_t n_rows() const { return target.n_rows; }
};

template <class Task>
void for_each_row(const Dataset& data, Task task) {
  for_each_row(data.n_rows(), data.n_threads, task);
}

// Return the sum, and the largest, of term(row) over the rows of all workers.
template <class Term>
int64_t total_over(const Dataset& data, Term term) {
  return data.communicator.sum(sum_over(data.n_rows(), data.n_threads, term));
}

template <class Term>
double largest_over(const Dataset& data, Term term) {
  return data.communicator.max(max_over(data.n_rows(), data.n_threads, term));
}

}  // namespace woodlot
