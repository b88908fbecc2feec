// Searching nodes by summing only the features that each is offered.
#pragma once

#include "cpu/learner/workspace.hpp"

namespace woodlot {

class ColumnSearch {
 public:
  explicit ColumnSearch(Workspace& work) : work_(work) {}

  // Estimates the nanoseconds that searching a node of this many rows takes.
  double cost(int64_t n_rows) const;

  // Proposes each node's best split.
  void search(std::span<const int> nodes);

 private:
  // A large node, and the features that the present pass sums for it.
  struct Query {
    int node;
    int first_rank = 0, quota = 0, n_allowed = 0;
    std::vector<int> features = {};
    std::vector<size_t> starts = {};  // where each feature's histogram starts
    Split best = {};

    bool is_settled() const {
      return first_rank >= n_allowed || (first_rank >= quota && best.found());
    }
  };

  void search_small_nodes();
  void search_large_nodes();
  size_t plan_pass(Query& query, size_t start);
  void scan(Query& query, Scratch& scratch);

  Workspace& work_;
  std::vector<int> small_;
  std::vector<Split> splits_;
  std::vector<Query> queries_;
  Buffer<int64_t> histograms_;
};

}  // namespace woodlot
