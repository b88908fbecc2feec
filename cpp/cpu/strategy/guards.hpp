// The splits of an isolation tree that set aside a value unlike any that its node had.
//
// A tree sees few rows, so its cuts alone treat a far-out value like the nearest one that it saw.
// Had that value been among the node's rows, the cut might have fallen between it and all the
// others. A guard stands before the cut, and isolates the value with just that chance.
#pragma once

#include "cpu/learner/tree_learner.hpp"

namespace woodlot {

struct Guard {
  int feature;
  bool isolates_left;  // which side is a leaf; the rows of the other go on to the node's cut
  bool missing_left;
  double threshold = 0.0;
  std::vector<uint16_t> categories = {};  // those that go the other way from missing values
};

// Returns the guards of each node of the tree that the learner has just grown. No guard isolates a
// value for being high unless it is above its feature's `expected_up_to`, which may be empty.
std::vector<std::vector<Guard>> draw_guards(const TreeLearner& learner, const BinMatrix& matrix,
                                            const Communicator& communicator,
                                            std::span<const double> expected_up_to);

}  // namespace woodlot
