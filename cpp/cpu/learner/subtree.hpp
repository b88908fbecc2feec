// Growing all of the tree below a small node in one task, while its rows are in one core's cache.
// Most of a deep tree's nodes are grown in this way.
#pragma once

#include <mutex>

#include "cpu/learner/workspace.hpp"

namespace woodlot {

// Tells whether a node's subtree can be grown without regard to the rest of the tree.
inline bool has_independent_subtrees(const TreeSettings& settings) {
  return settings.max_leaves == 0 && settings.interactions.empty();
}

// Grows the subtree of a small node that may be split, and adds it to the tree with its rows
// divided. Tasks that run at once share `mutex`, which guards the tree and the partition.
void grow_subtree(Workspace& work, int node, Scratch& scratch, std::mutex& mutex);

}  // namespace woodlot
