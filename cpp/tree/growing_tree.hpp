// A tree while it grows.
#pragma once

#include <span>
#include <vector>

#include "common/binning.hpp"
#include "common/random.hpp"
#include "tree/split.hpp"
#include "tree/tree.hpp"
#include "tree/tree_settings.hpp"

namespace woodlot {

struct Node {
  Key key = 0;         // made from the path, so it does not depend on the order of growth
  int64_t packed = 0;  // weight and count
  double gain = 0.0;
  size_t first_category = 0;
  Cut cut;
  int32_t parent = -1, depth = 0;
  int32_t left = -1;  // set once a split is proposed; the right child follows it
  int32_t slot = -1;  // where its sums are, until it is divided and kept or found pure
  int32_t sole_class = -1;
  int32_t n_offered = 0;  // a lower bound on the features that it chose among
  bool divided = false;   // its rows have gone to its children
  bool kept = false;      // its split is part of the tree
};

class GrowingTree {
 public:
  void start(const TreeSettings& settings, const SumLayout& layout, Key tree_key,
             std::span<const int64_t> totals);

  // Starts as a copy of one leaf of another tree, to be grown apart from it.
  void start_below(const GrowingTree& whole, int id);

  // Puts a tree that was started below this leaf in its place. The other nodes are added in order.
  void graft(int id, const GrowingTree& subtree);

  const TreeSettings& settings() const { return *settings_; }
  const SumLayout& layout() const { return layout_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  Node& operator[](int id) { return nodes_[id]; }
  const Node& operator[](int id) const { return nodes_[id]; }

  const int64_t* sums(int id) const { return &sums_[size_t(nodes_[id].slot) * layout_.width]; }
  int64_t count(int id) const { return layout_.count(nodes_[id].packed); }
  int64_t weight(int id) const { return layout_.weight(nodes_[id].packed); }
  int smaller_child(int id) const {
    return nodes_[id].left + (count(nodes_[id].left + 1) < count(nodes_[id].left));
  }

  // Returns the bins on one side of a categorical split.
  std::span<const uint16_t> categories(int id, bool left) const;

  bool may_split(int id) const {
    return nodes_[id].sole_class < 0 && nodes_[id].depth < settings_->max_depth &&
           count(id) >= std::max(settings_->min_rows_split, 2 * settings_->min_rows_leaf);
  }

  // Gives the node two children, unless the split gains too little.
  void propose(int id, const Split& split);
  void keep(int id);

  // Prunes the grown tree. Returns the nodes that are leaves, from left to right.
  std::vector<int> finish();

  // Returns the finished tree, less its values. `cover` is each leaf's weight of rows.
  Tree finalize(std::span<const Binning> binnings, std::span<const double> cover) const;

 private:
  int take_slot();
  void release_slot(Node& node);
  void add_node(Key key, int parent, int slot);
  void prune();

  const TreeSettings* settings_ = nullptr;
  SumLayout layout_;
  double least_gain_ = 0.0;
  std::vector<Node> nodes_;
  std::vector<int64_t> sums_;
  std::vector<int> free_slots_, preorder_;
  std::vector<uint16_t> categories_;
};

}  // namespace woodlot
