// Loops, sums and maxima over this worker's rows, on all threads.
#pragma once

#include <numeric>
#include <vector>

#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {

inline constexpr size_t kRowBlock = 8192;

// Returns the size of the blocks in which rows are dealt to threads. Every step of a round uses
// it, so a thread meets the same rows in each. It is a power of two, of at most kRowBlock.
inline size_t block_for(size_t n_rows, int n_threads) {
  if (n_threads == 1) return kRowBlock;
  return std::clamp<size_t>(std::bit_floor(n_rows / n_threads / 48), 512, kRowBlock);
}

// Calls task(begin, end, slot) on each such block.
template <class Task>
void parallel_rows(size_t n_rows, int n_threads, Task task) {
  parallel_blocks(n_rows, block_for(n_rows, n_threads), n_threads, task);
}

// Calls task(row) for each row, in vectorised blocks.
template <class Task>
void for_each_row(size_t n_rows, int n_threads, Task task) {
  parallel_rows(n_rows, n_threads, [&](size_t begin, size_t end, int) {
    vectorised([=] {
      for (size_t row = begin; row < end; ++row) task(row);
    });
  });
}

// Returns this worker's sum of term(row).
template <class Term>
int64_t sum_over(size_t n_rows, int n_threads, Term term) {
  std::vector<int64_t> sums(n_rows / kRowBlock + 1);
  parallel_blocks(n_rows, kRowBlock, n_threads, [&](size_t begin, size_t end, int) {
    sums[begin / kRowBlock] = vectorised([=] {
      int64_t sum = 0;
      for (size_t row = begin; row < end; ++row) sum += term(row);
      return sum;
    });
  });
  return std::reduce(sums.begin(), sums.end());
}

// Returns this worker's largest term(row).
template <class Term>
double max_over(size_t n_rows, int n_threads, Term term) {
  std::vector<int64_t> maxima(n_rows / kRowBlock + 1, ordered_bits(-kInfinity));
  parallel_blocks(n_rows, kRowBlock, n_threads, [&](size_t begin, size_t end, int) {
    maxima[begin / kRowBlock] = vectorised([=] {
      int64_t most = INT64_MIN;
      for (size_t row = begin; row < end; ++row) most = std::max(most, ordered_bits(term(row)));
      return most;
    });
  });
  return from_ordered_bits(std::ranges::max(maxima));
}

}  // namespace woodlot
