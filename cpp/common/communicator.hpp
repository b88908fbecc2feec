// The seam: whatever is computed across rows passes here, where a cluster combines its parts.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// The workers that hold a table between them, in the order of its rows. All make the same calls
// in the same order, and all get the same answers.
struct Communicator {
  enum class Operation { sum, max };

  int rank = 0, size = 1;
  int64_t first_row = 0;  // this worker's, in the whole table
  int64_t total_rows = 0;
  std::function<void(std::span<int64_t>, Operation)> reduce;

  bool alone() const { return size == 1; }

  void sum(std::span<int64_t> values) const {
    if (!alone()) reduce(values, Operation::sum);
  }

  void max(std::span<int64_t> values) const {
    if (!alone()) reduce(values, Operation::max);
  }

  void max(std::span<double> values) const {
    if (alone()) return;
    std::vector<int64_t> bits(values.size());
    std::ranges::transform(values, bits.begin(), ordered_bits);
    reduce(bits, Operation::max);
    std::ranges::transform(bits, values.begin(), from_ordered_bits);
  }

  int64_t sum(int64_t value) const {
    sum({&value, 1});
    return value;
  }

  double max(double value) const {
    max(std::span(&value, 1));
    return value;
  }

  struct Prefix {
    int64_t before, total;
  };

  // Returns the sum of `value` over the earlier workers, and over all.
  Prefix prefix_sum(int64_t value) const {
    std::vector<int64_t> each(size);
    each[rank] = value;
    sum(each);
    Prefix prefix{0, 0};
    for (int worker = 0; worker < size; ++worker) {
      if (worker == rank) prefix.before = prefix.total;
      prefix.total += each[worker];
    }
    return prefix;
  }
};

}  // namespace woodlot
