// The rows of one tree of a forest or of AdaBoost, and what they weigh in it.
#pragma once

#include <optional>

#include "common/random.hpp"
#include "tree/sum_layout.hpp"

namespace woodlot {

struct Bag {
  const uint32_t* counts = nullptr;  // how often each row was drawn; if null, once
  const int64_t* weights = nullptr;  // fixed-point, 0 if not drawn; if null, the counts
  int64_t total = 0;                 // the sum of the weights over all workers
  std::optional<double> unit = {};   // what a weight of 1 stands for; by default the mean is 1
  const int32_t* groups = nullptr;   // each row's group, if whole groups were drawn
  Key key = 0;                       // for whatever the strategy draws for these rows

  int64_t weight(size_t row) const { return weights ? weights[row] : counts ? counts[row] : 1; }
};

// A bag's weights, scaled down until their total fits a tree's sums. No row weighs less than 1.
class TreeWeights {
 public:
  TreeWeights(const Bag& bag, int64_t total_rows)
      : bag_(bag), total_(double(bag.counts ? bag.total : total_rows)) {
    if (bag.weights == nullptr) return;
    // One bit is spare for the rows that are raised to a weight of 1.
    const int bits = SumLayout(SumShape::pair, 1, total_rows).weight_bits() - 1;
    shift_ = std::max(0, bits_for(bag.total) - bits);
    const auto shifted = double(bag.total >> shift_);
    total_ = shifted + double(total_rows);
    unit_ = bag.unit ? std::ldexp(*bag.unit, shift_) : double(total_rows) / shifted;
  }

  int64_t operator[](size_t row) const {
    return bag_.weights ? std::max<int64_t>(1, bag_.weights[row] >> shift_) : bag_.weight(row);
  }
  const Bag& bag() const { return bag_; }
  double total() const { return total_; }  // an upper bound, over all workers
  double unit() const { return unit_; }

 private:
  Bag bag_;
  int shift_ = 0;
  double total_, unit_ = 1.0;
};

}  // namespace woodlot
