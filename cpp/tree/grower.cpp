#include "tree/grower.hpp"

namespace woodlot {

bool Grower::next() {
  if (!std::exchange(has_started_, true)) {
    to_search_.assign(1, 0);
    return tree_.may_split(0);
  }
  return tree_.settings().max_leaves > 0 ? next_best() : next_deepest();
}

bool Grower::next_deepest() {
  for (size_t i = to_search_.size(); i-- > 0;) {
    const int node = to_search_[i];
    if (has_split(node) && !tree_[node].divided) open_.push_back(node);
  }
  const size_t rest = open_.size() - std::min(open_.size(), batch_size_);
  to_divide_.assign(open_.begin() + rest, open_.end());
  open_.resize(rest);
  for (int node : to_divide_) tree_.keep(node);
  list_children(true);
  return !to_divide_.empty();
}

// A batch is the best node and the likeliest next ones. Those are divided ahead of need, but enter
// the tree only in their turn, so the tree is that of one node at a time. A node's turn cannot come
// before its ancestors', so its likelihood goes by the least gain on its path.
bool Grower::next_best() {
  least_gain_.resize(tree_.size());
  for (int node : to_search_) {
    const int parent = tree_[node].parent;
    if (parent < 0) offer(node, 0);
    least_gain_[node] = std::min(tree_[node].gain, parent < 0 ? kInfinity : least_gain_[parent]);
    if (has_split(node) && batch_size_ > 1) {
      likely_.emplace(rounded_gain(least_gain_[node]), -node, node);
    }
  }
  const int64_t max_leaves = tree_.settings().max_leaves;
  for (; n_leaves_ < max_leaves && !frontier_.empty(); ++n_leaves_) {
    const int best = std::get<2>(frontier_.top());
    if (!tree_[best].divided) {
      to_divide_.assign(1, best);
      add_likely_nodes();
      list_children(n_leaves_ + 1 < max_leaves);
      return true;
    }
    frontier_.pop();
    tree_.keep(best);
    offer(tree_[best].left, 2 * n_leaves_);
    offer(tree_[best].left + 1, 2 * n_leaves_ + 1);
  }
  return false;
}

// Only as many nodes as the tree has splits left can enter it, and those that were divided earlier
// count among them. A third of the places are left for children that are not yet known.
void Grower::add_likely_nodes() {
  const auto n_wanted = size_t(tree_.settings().max_leaves - n_leaves_ - 1) * 2 / 3;
  std::vector<Place> waiting;
  while (waiting.size() < n_wanted && to_divide_.size() < batch_size_ && !likely_.empty()) {
    const int node = std::get<2>(likely_.top());
    if (node != to_divide_[0] && !tree_[node].kept) {
      waiting.push_back(likely_.top());
      if (!tree_[node].divided) to_divide_.push_back(node);
    }
    likely_.pop();
  }
  for (const Place& place : waiting) likely_.push(place);
}

void Grower::offer(int node, int64_t turn) {
  if (has_split(node)) frontier_.emplace(rounded_gain(tree_[node].gain), -turn, node);
}

void Grower::list_children(bool are_searched) {
  to_search_.clear();
  for (int node : to_divide_) {
    tree_[node].divided = true;
    for (int child : {tree_[node].left, tree_[node].left + 1}) {
      if (are_searched && tree_.may_split(child)) to_search_.push_back(child);
    }
  }
}

}  // namespace woodlot
