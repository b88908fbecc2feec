// The order in which a node is offered its features.
#pragma once

#include <numeric>

#include "tree/growing_tree.hpp"

namespace woodlot {

// A node chooses among the first `quota()` features. If none of those can split it, it takes the
// first of the others that can.
class FeatureSampler {
 public:
  void start(const GrowingTree& tree, int node, int n_features) {
    const TreeSettings& settings = tree.settings();
    if (!settings.interactions.empty()) {
      list_allowed(tree, node, n_features);
    } else if (std::ssize(order_) != n_features || constrained_) {
      order_.resize(n_features);
      std::iota(order_.begin(), order_.end(), 0);
    } else {
      // Undoing the last node's swaps costs its draws, not the table's width.
      for (size_t i = swaps_.size(); i-- > 0;) std::swap(order_[i], order_[swaps_[i]]);
    }
    constrained_ = !settings.interactions.empty();
    swaps_.clear();
    drawn_ = 0;
    key_ = tree[node].key;
    quota_ = static_cast<int>(std::min<int64_t>(settings.max_features, size()));
    shuffled_ = settings.shuffle_features || quota_ < size();
    is_keyed_ = shuffled_ && size() > kMostSwapped;
    if (is_keyed_) permutation_ = Permutation(child_key(key_, 2), size());
  }

  int size() const { return static_cast<int>(order_.size()); }
  int quota() const { return quota_; }
  int drawn() const { return drawn_; }

  int next() {
    if (is_keyed_) return at(drawn_++);
    if (shuffled_) {
      const auto pick =
          drawn_ + static_cast<int>(below(child_key(key_, 2 + drawn_), size() - drawn_));
      std::swap(order_[drawn_], order_[pick]);
      swaps_.push_back(pick);
    }
    return order_[drawn_++];
  }

  // Draws the whole order. Then `at` and `rank_of` serve in place of `next`, from any thread.
  void draw_all() {
    if (is_keyed_ || !shuffled_) return;
    while (drawn_ < size()) {
      const int feature = next();
      if (feature >= std::ssize(ranks_)) ranks_.resize(feature + 1);
      ranks_[feature] = drawn_ - 1;
    }
  }

  int at(int rank) const { return order_[is_keyed_ ? permutation_.at(rank) : rank]; }

  // Returns the feature's place in the order, or `size()` if the node may not have it.
  int rank_of(int feature) const {
    if (shuffled_ && !is_keyed_) {
      const int rank = feature < std::ssize(ranks_) ? ranks_[feature] : size();
      return rank < size() && order_[rank] == feature ? rank : size();
    }
    const int place =
        constrained_ ? static_cast<int>(std::ranges::lower_bound(order_, feature) - order_.begin())
                     : feature;
    if (constrained_ && (place == size() || order_[place] != feature)) return size();
    return is_keyed_ ? static_cast<int>(permutation_.position_of(place)) : place;
  }

 private:
  // Beyond this many features, a sparse node occupies too few to pay for shuffling them all.
  static constexpr int kMostSwapped = 1024;

  // Lists the features of every group that holds all the features on the path to the node.
  [[gnu::noinline]] void list_allowed(const GrowingTree& tree, int node, int n_features) {
    std::vector<bool> allowed(n_features);
    for (const std::vector<int>& group : tree.settings().interactions) {
      int above = tree[node].parent;
      while (above >= 0 && std::ranges::binary_search(group, tree[above].cut.feature)) {
        above = tree[above].parent;
      }
      if (above >= 0) continue;
      for (int feature : group) allowed[feature] = true;
    }
    order_.clear();
    for (int feature = 0; feature < n_features; ++feature) {
      if (allowed[feature]) order_.push_back(feature);
    }
  }

  std::vector<int> order_, swaps_, ranks_;
  Permutation permutation_;
  Key key_ = 0;
  int drawn_ = 0, quota_ = 0;
  bool shuffled_ = false, is_keyed_ = false, constrained_ = false;
};

}  // namespace woodlot
