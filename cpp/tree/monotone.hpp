// Making a tree's values monotone in the constrained features.
#pragma once

#include <span>

#include "tree/tree.hpp"

namespace woodlot {

// Orders every pair of leaves across a constrained split, by clipping those that overlap. The
// search has only ordered the two sides on average. The tree must have one value for each leaf, or
// the shares of two classes.
void make_monotone(Tree& tree, std::span<const int> directions);

}  // namespace woodlot
