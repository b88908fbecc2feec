// The search of a node with few rows, which touches only the bins that they occupy. Most of a
// deep tree's nodes are such.
#pragma once

#include "cpu/learner/workspace.hpp"

namespace woodlot {

inline constexpr int64_t kMostSmallRows = 4 * StatsTable::kMostGathered;

// Returns the most rows of a small node. A random cut of one value needs no histogram, so that
// search pays on larger nodes.
inline int64_t most_small_rows(const TreeSettings& settings, const SumLayout& layout) {
  const bool needs_no_histogram = settings.random_thresholds && layout.shape == SumShape::pair;
  return needs_no_histogram ? kMostSmallRows : StatsTable::kMostGathered;
}

// A node of `tree`, and all its rows.
struct ListedNode {
  const GrowingTree& tree;
  int id;
  std::span<const Row> rows;
  const RowCopy* copy = nullptr;  // if set, the rows are those of this copy

  const BinColumn& column(const BinMatrix& matrix, int feature) const {
    return copy ? copy->column(feature) : matrix.column(feature, rows.size());
  }
};

// Considers the features offered to the node, and if need be the others.
void search_small(const ListedNode& node, const Workspace& work, Scratch& scratch, Split& best);

// These are the two steps of that, for threads that share a node of the workspace's tree. The first
// considers one of `n_pieces` equal shares of the features offered.
void search_small_piece(const Workspace& work, int node, int piece, int n_pieces, Scratch& scratch,
                        Split& best);

// Goes through the features that were not offered, up to the first that can split the node.
void search_small_beyond_quota(const Workspace& work, int node, Scratch& scratch, Split& best);

}  // namespace woodlot
