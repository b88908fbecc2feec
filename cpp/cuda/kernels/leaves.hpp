// The kernels that send all rows down finished trees, and sum them by leaf. Their blocks share the
// rows along x, in any number, and along y is any task.
#pragma once

#include "common/quantile_range.hpp"
#include "cuda/kernels/arguments.hpp"

namespace woodlot::cuda {

// A split of a finished tree. A child is a split, or ~leaf.
struct Branch {
  Rule rule;
  int32_t children[2];
};

struct FindLeaves {
  WOODLOT_KERNEL_TRAITS(FindLeaves, 256);
  struct Task {
    const Branch* branches;
    int32_t root;
    uint32_t* leaves;
  };
  Row n_rows;
  const Task* tasks;
};

// The rows that give a tree's leaves their values.
struct LeafRows {
  Row n_rows;
  uint32_t n_leaves;
  const uint32_t* leaves;  // null if all rows are in one leaf
  RowSample sample;
  RowWeights weights;

  uint32_t leaf_of(Row row) const { return leaves == nullptr ? 0 : leaves[row]; }
};

inline constexpr uint32_t kSharedLeafSums = 4096;

// Sums pairs by leaf: each output's residuals and hessians, and then the fixed weights and the
// rows.
struct SumLeaves {
  WOODLOT_KERNEL_TRAITS(SumLeaves, 512);
  static constexpr uint32_t kSharedBytes = 8 * kSharedLeafSums;
  struct Task {
    LeafRows rows;
    TreeGradients gradients;
    const double* scales;
    int64_t* sums;  // zeros
  };
  const Task* tasks;
};

// Sums one pair by leaf: the errors' clipped distances from the leaf's value, and the fixed
// weights.
struct SumDistances {
  WOODLOT_KERNEL_TRAITS(SumDistances, 512);
  static constexpr uint32_t kSharedBytes = 8 * kSharedLeafSums;
  LeafRows rows;
  Errors errors;
  ClippedDistance clipped;
  const double* values;
  int64_t* sums;  // zeros
};

// Finds the largest size of an error, among the rows that train or validate.
struct FindLargestError {
  WOODLOT_KERNEL_TRAITS(FindLargestError, 256);
  Row n_rows;
  const Role* roles;
  Errors errors;
  int64_t* largest;  // zero
};

// Makes one pass of search_quantiles over each leaf's errors, or over their sizes. Few buckets have
// several copies, so that the threads' atomic operations seldom collide.
struct FillErrorBuckets {
  WOODLOT_KERNEL_TRAITS(FillErrorBuckets, 256);
  LeafRows rows;
  Errors errors;
  bool takes_sizes;
  const QuantileRange* ranges;
  size_t n_buckets, n_copies;
  int64_t* buckets;  // for each copy, the weights and then the ends
};

}  // namespace woodlot::cuda
