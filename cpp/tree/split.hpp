// A way to divide a node's rows.
#pragma once

#include <vector>

#include "tree/cut.hpp"

namespace woodlot {

// The best cut that a search has found so far.
struct Split {
  int64_t score = kNoScore;  // comparable within one node
  int rank = 0;              // its feature's place in the node's draw
  double gain = 0.0;         // the fall in weighted impurity
  Cut cut;
  std::vector<int64_t> left_sums;
  std::vector<uint16_t> categories;  // the categories' bins: the left side's, then the right side's

  bool found() const { return score != kNoScore; }

  bool loses_to(int64_t other_score, int other_rank) const {
    return other_score > score || (other_score == score && other_rank < rank);
  }

  void take_if_better(Split& other) {
    if (other.found() && loses_to(other.score, other.rank)) std::swap(*this, other);
  }
};

}  // namespace woodlot
