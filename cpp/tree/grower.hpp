// The one growth loop that every family and every device uses.
#pragma once

#include <queue>
#include <span>
#include <tuple>

#include "tree/growing_tree.hpp"

namespace woodlot {

// Grows best-first if the leaves are limited, and otherwise depth-first. It never sees a row. It
// names a batch of work for whoever holds the rows, and goes on when that is done:
//
//   for (Grower grower(tree, batch_size); grower.next();) {
//     divide(grower.to_divide());
//     search(grower.to_search());
//   }
//
// So a device can do the batches of several trees at once.
class Grower {
 public:
  // `batch_size` is how many nodes are worth dividing at a time. It never changes the tree.
  Grower(GrowingTree& tree, int batch_size) : tree_(tree), batch_size_(batch_size) {}

  // Chooses the next batch. Returns false if the tree is grown.
  bool next();

  // Returns the nodes whose rows must go to their children.
  std::span<const int> to_divide() const { return to_divide_; }

  // Returns the nodes whose best splits must then be proposed: the root, or children of the nodes
  // just divided, with siblings side by side. If the leaves are not limited, a search may go on to
  // grow the whole subtree of a node, which it then marks as divided.
  std::span<const int> to_search() const { return to_search_; }

 private:
  // Nodes leave a queue in order of gain, and the oldest first among equals.
  using Place = std::tuple<int64_t, int64_t, int>;
  using Queue = std::priority_queue<Place>;

  bool next_deepest();
  bool next_best();
  void add_likely_nodes();
  void offer(int node, int64_t turn);
  void list_children(bool are_searched);
  bool has_split(int node) const { return tree_[node].left >= 0; }

  GrowingTree& tree_;
  size_t batch_size_;
  bool has_started_ = false;
  std::vector<int> to_divide_, to_search_;

  std::vector<int> open_;  // depth-first: the nodes that wait to be divided

  int64_t n_leaves_ = 1;
  Queue frontier_;  // the tree's leaves that have a split
  Queue likely_;    // all nodes that have a split, by the least gain on their paths
  std::vector<double> least_gain_;
};

}  // namespace woodlot
