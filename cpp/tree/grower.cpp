#include "tree/grower.hpp"

#include <queue>
#include <tuple>

namespace woodlot {
namespace {

class Grower {
 public:
  Grower(GrowingTree& tree, GrowerBackend& backend) : tree_(tree), backend_(backend) {}

  void depth_first() {
    std::vector<int> open{0};
    const size_t batch_size = backend_.batch_size();
    while (!open.empty()) {
      const size_t rest = open.size() - std::min(open.size(), batch_size);
      batch_.assign(open.begin() + rest, open.end());
      open.resize(rest);
      for (int node : batch_) tree_.keep(node);
      expand();
      for (size_t i = children_.size(); i-- > 0;) {
        if (has_split(children_[i]) && !tree_[children_[i]].divided) open.push_back(children_[i]);
      }
    }
  }

  // A batch is the best node and the likeliest next ones. Those are divided ahead of need, but
  // enter the tree only in their turn, so the tree is that of one node at a time. A node's turn
  // cannot come before its ancestors', so its likelihood goes by the least gain on its path.
  void best_first(int64_t max_leaves) {
    Queue frontier, undivided;
    std::vector<double> least_gain{tree_[0].gain};
    int64_t n_divided = 0;
    offer(frontier, 0, 0);
    for (int64_t leaves = 1; leaves < max_leaves && !frontier.empty(); ++leaves) {
      const int best = std::get<2>(frontier.top());
      frontier.pop();
      if (!tree_[best].divided) {
        batch_.assign(1, best);
        // The rest of the tree's splits are left for the children of this batch.
        const int64_t most = std::min<int64_t>(backend_.batch_size(), (max_leaves - n_divided) / 3);
        for (; std::ssize(batch_) < most && !undivided.empty(); undivided.pop()) {
          const int node = std::get<2>(undivided.top());
          if (node != best && !tree_[node].divided) batch_.push_back(node);
        }
        n_divided += std::ssize(batch_);
        expand(leaves + 1 < max_leaves);
        least_gain.resize(tree_.size());
        for (int child : children_) {
          least_gain[child] = std::min(tree_[child].gain, least_gain[tree_[child].parent]);
          if (has_split(child)) undivided.emplace(rounded_gain(least_gain[child]), -child, child);
        }
      }
      tree_.keep(best);
      offer(frontier, tree_[best].left, 2 * leaves);
      offer(frontier, tree_[best].left + 1, 2 * leaves + 1);
    }
  }

 private:
  // Nodes leave the queue in order of gain, and the oldest first among equals.
  using Queue = std::priority_queue<std::tuple<int64_t, int64_t, int>>;

  bool has_split(int node) const { return tree_[node].left >= 0; }

  void offer(Queue& queue, int node, int64_t turn) const {
    if (has_split(node)) queue.emplace(rounded_gain(tree_[node].gain), -turn, node);
  }

  void expand(bool search_children = true) {
    backend_.divide(batch_);
    children_.clear();
    for (int node : batch_) {
      tree_[node].divided = true;
      for (int child : {tree_[node].left, tree_[node].left + 1}) {
        if (search_children && tree_.may_split(child)) children_.push_back(child);
      }
    }
    backend_.search(children_);
  }

  GrowingTree& tree_;
  GrowerBackend& backend_;
  std::vector<int> batch_, children_;
};

}  // namespace

void grow(GrowingTree& tree, GrowerBackend& backend) {
  const int root = 0;
  if (!tree.may_split(root)) return;
  backend.search({&root, 1});
  if (tree[root].left < 0 || tree[root].divided) return;
  Grower grower(tree, backend);
  if (const int64_t max_leaves = tree.settings().max_leaves; max_leaves > 0) {
    grower.best_first(max_leaves);
  } else {
    grower.depth_first();
  }
}

}  // namespace woodlot
