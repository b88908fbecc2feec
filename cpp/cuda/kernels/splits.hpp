// The kernels that find nodes' best splits in their histograms. A block is one warp.
//
// They are launched first for the features within each node's quota. They are then launched for the
// features beyond it, and do nothing for a node that has found a split.
#pragma once

#include "cuda/kernels/arguments.hpp"
#include "tree/cut.hpp"

namespace woodlot::cuda {

struct FeatureBins {
  uint32_t first_cell, n_bins;
  bool categorical;
};

// The best split of one feature, or of a node.
struct Candidate {
  int64_t score = kNoScore;
  int64_t contesting = kNoScore;  // what it competes with against other features
  Cut cut;
  int32_t rank = 0;
  int32_t last_left = 0;  // its place among the feature's running sums
};

// A node's histogram, and room for its search. A feature's room has an item for each of its bins,
// and one more.
struct NodeMemory {
  int64_t* histogram;
  int64_t* running;       // each lane of each item
  uint64_t* order;        // one for each item
  uint16_t* bins;         // two for each item
  Candidate* candidates;  // one for each feature
};

struct NodeQuery {
  NodeMemory memory;
  const FeatureBins* features;
  const int64_t* totals;
  const int32_t* offered;  // the features, in the order in which the node drew them
  int32_t quota, n_offered;
  CutRules rules;
  GainScale scale;
  Key key;

  Candidate* best;
  int64_t* left_sums;
  uint16_t* categories;  // their bins: the left side's, then the right side's
};

struct Search {
  const NodeQuery* queries;
  const int32_t* directions;  // each feature's monotone constraint, or null
  bool is_beyond_quota, random_thresholds, cautious_sets, pool_rare_categories;
};

// Finds a candidate for each number. Along x is the feature, and along y the node.
struct SearchNumbers {
  WOODLOT_KERNEL_TRAITS(SearchNumbers, kWarp);
  Search search;
};

// Does the same for each feature of categories.
struct SearchCategories {
  WOODLOT_KERNEL_TRAITS(SearchCategories, kWarp);
  static constexpr int kMostSortedInShared = 1024, kSharedBytes = 8 * kMostSortedInShared;
  Search search;
};

// Chooses among the candidates, and writes out the winner. Along y is the node.
struct ChooseSplits {
  WOODLOT_KERNEL_TRAITS(ChooseSplits, kWarp);
  Search search;
};

}  // namespace woodlot::cuda
