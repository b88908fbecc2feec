// A way to divide a node's rows.
#pragma once

#include <vector>

#include "tree/criteria.hpp"

namespace woodlot {

enum class MissingSide : uint8_t { right, left, unseen };

struct Cut {
  int32_t feature = -1;
  // Numbers: the occupied bins on either side; none on the right (0) if only missing values go
  // there.
  // Categories: the counts of categories on either side.
  uint16_t left = 0, right = 0;
  MissingSide missing = MissingSide::unseen;
};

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
