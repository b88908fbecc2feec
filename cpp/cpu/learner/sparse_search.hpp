// Searching the nodes of a sparse matrix, at a cost that follows their entries.
//
// A feature is always searched from its own column, exactly. The rest is about which features need
// not be: those in which the node has too few entries, and those whose gain is bounded by the best.
#pragma once

#include "cpu/histogram/block_sums.hpp"
#include "cpu/learner/workspace.hpp"

namespace woodlot {

class SparseSearch {
 public:
  explicit SparseSearch(Workspace& work) : work_(work) {}

  void start_tree();

  // Proposes the best split of each node: the root, or children of the nodes just `divided`.
  void search(std::span<const int> divided, std::span<const int> nodes);

 private:
  using NodeSums = std::vector<BlockSums>;  // by part

  struct Kept {
    int node;
    NodeSums sums;
  };

  NodeSums take_sums();
  void keep_or_free(int node, NodeSums sums);
  void search_node(int node);
  template <class Task>
  void share(size_t n_tasks, double cost, int node, Task task);
  void search_by_rank(int node);
  void search_part(int node, const SparseRows& part, BlockSums& sums, Scratch& scratch,
                   Split& best) const;
  void search_beyond_quota(int node, const NodeSums& sums);
  void consider(int node, int feature, int rank, Scratch& scratch, Split& best) const;

  Workspace& work_;
  FeatureSampler sampler_;
  double entries_a_row_ = 0, entries_a_column_ = 0, least_row_weight_ = 0, least_side_weight_ = 0;
  bool uses_bounds_ = false;

  // A node's rows are those with its label. The larger child has its parent's.
  std::vector<uint32_t> row_labels_, node_labels_;

  std::span<const SparseRows> parts_;
  std::vector<Kept> kept_;
  std::vector<NodeSums> free_;
  size_t most_kept_ = 0;
  int subtracted_ = -1;        // the node whose kept sums have become its larger child's
  std::vector<Split> splits_;  // by slot, and then the best in the first
};

}  // namespace woodlot
