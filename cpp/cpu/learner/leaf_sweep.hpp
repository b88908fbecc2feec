// Finding every row's leaf in a small tree, by trying each split on a block of a column's bins.
#pragma once

#include "cpu/data/row_partition.hpp"

namespace woodlot {

class LeafSweep {
 public:
  static constexpr int kMostLeaves = 256;

  LeafSweep(const BinMatrix& matrix, const Tree& tree);

  // Estimates the nanoseconds that a row takes.
  double cost() const { return cost_; }

  void write_leaves(int n_threads, uint32_t* leaf_of) const;

 private:
  // A row's label is the leftmost leaf under the node that it has reached. So the rows at a split
  // are those with its label, and those that go right take another.
  struct Step {
    BinSplit split;
    BinColumn column;
    bool categorical;
    uint8_t label, right_label;
  };

  size_t n_rows_;
  std::vector<Step> steps_;
  double cost_ = 0.1;
};

}  // namespace woodlot
