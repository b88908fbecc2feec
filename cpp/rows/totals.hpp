// Sums and maxima over all rows, on all threads and workers.
#pragma once

#include <array>

#include "cpu/simd.hpp"
#include "cpu/tree_builder.hpp"

namespace woodlot {

inline constexpr size_t kRowBlock = 8192;

// Calls task(row) for each row, in vectorised blocks.
template <class Task>
void for_each_row(size_t n_rows, int n_threads, Task task) {
  parallel_blocks(n_rows, kRowBlock, n_threads, [&](size_t begin, size_t end, int) {
    vectorised([=] {
      for (size_t row = begin; row < end; ++row) task(row);
    });
  });
}

// This worker's sum of term(row).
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

// This worker's largest term(row).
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

// `width` sums for each leaf of the builder's tree. add(leaf, rows, sums) adds some rows to them.
template <class Add>
std::vector<int64_t> sums_by_leaf(const TreeBuilder& builder, const Peers& peers, size_t width,
                                  Add add) {
  const size_t size = builder.leaves().size() * width;
  std::vector<int64_t> sums(size * builder.n_shards());
  builder.for_each_run([&](size_t leaf, std::span<const Row> rows, size_t shard) {
    add(leaf, rows, &sums[shard * size + leaf * width]);
  });
  for (size_t start = size; start < sums.size(); start += size) {
    for (size_t i = 0; i < size; ++i) sums[i] += sums[start + i];
  }
  sums.resize(size);
  peers.sum(sums);
  return sums;
}

// The user's weights, of mean 1, and their fixed-point form.
class SampleWeights {
 public:
  SampleWeights(const double* weights, size_t n_rows, const Peers& peers, int n_threads);

  const double* data() const { return weights_; }
  double largest() const { return largest_; }

  // At least 1, so that no row is lost.
  int64_t fixed(size_t row) const {
    return weights_ == nullptr ? 1 : std::max<int64_t>(1, nearest(weights_[row] * scale_));
  }

  int64_t fixed_sum(std::span<const Row> rows) const;
  double unit() const { return 1 / scale_; }

  // The weight of each leaf's rows.
  std::vector<double> cover(const TreeBuilder& builder, const Peers& peers) const;

 private:
  const double* weights_;
  double largest_ = 1.0, scale_ = 1.0;
};

// Each group's sum, the same whatever the order of the rows. With no groups, there is one.
std::vector<double> exact_sums(std::span<const double> values, const int32_t* groups,
                               size_t n_groups, const Peers& peers, int n_threads);

// A hash of this worker's rows of a column. The workers' hashes add up, modulo 2^64.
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

}  // namespace woodlot
