// Searching nodes by their entries, for a sparse matrix, or a dense one of many features.
//
// A feature is always searched from its own column, exactly. The rest is about which features need
// not be: those in which the node has too few entries, and those whose gain is bounded by the best.
#pragma once

#include <atomic>

#include "cpu/histogram/block_sums.hpp"
#include "cpu/learner/workspace.hpp"

namespace woodlot {

class SparseSearch {
 public:
  explicit SparseSearch(Workspace& work) : work_(work) {}

  // Tells whether this search will grow a tree on a dense matrix sooner than the others.
  static bool pays(const BinMatrix& matrix, const SumLayout& layout, const TreeSettings& settings);

  void start_tree();

  // Proposes the best split of each node: the root, or children of the one node just `divided`.
  void search(std::span<const int> divided, std::span<const int> nodes);

 private:
  struct NodeSums {
    int node = -1;
    TermScale scale;
    Terms total = {};
    std::vector<BlockSums> parts;
  };

  // What one task of a node's search has found.
  struct alignas(64) Findings {
    Split best;
    Buffer<Candidate> room;
    std::span<Candidate> candidates;
    std::vector<Candidate> rest;  // a heap of those that the first search left in doubt
  };

  // A node that is being searched.
  struct Query {
    int node = -1;
    FeatureSampler sampler;
    BoundedNode bounded = {};
    NodeSums sums;
    bool inherits = false;     // whether its sums are its parent's, less its sibling's
    std::vector<Terms> terms;  // of its rows, unless it inherits
    std::vector<Findings> findings;
    std::atomic<int64_t> best_score;  // among all the tasks
  };

  void start_query(Query& query, int node);
  void search_by_rank(Query& query);
  void search_by_count(Query& query);
  void search_by_bounds(int parent, std::span<const int> nodes);
  void search_candidates(Query& query, size_t part, Scratch& scratch) const;
  void conclude(Query& query);
  void consider(int node, int feature, int rank, Scratch& scratch, Split& best) const;

  bool is_small(int node) const { return double(work_.tree.count(node)) < small_rows_; }
  BoundedNode describe(int node);
  NodeSums take_sums();
  void keep_or_free(NodeSums sums);

  Workspace& work_;
  double entries_a_row_ = 0, entries_a_column_ = 0, least_row_weight_ = 0, small_rows_ = 0;
  bool uses_bounds_ = false;

  // A node's rows are those with its label. The larger child has its parent's.
  std::vector<uint32_t> row_labels_, node_labels_;

  std::span<const SparseRows> parts_;
  std::vector<std::vector<uint32_t>> counts_;  // by part and chain, and zero between uses
  Query queries_[2];
  std::vector<Terms> sibling_terms_;
  std::vector<NodeSums> kept_, free_;
  size_t most_kept_ = 0;
};

}  // namespace woodlot
