#include "grow/grower.hpp"

#include <queue>
#include <tuple>

namespace woodlot {
namespace {

class Grower {
 public:
  Grower(Sapling& sapling, Ground& ground) : sapling_(sapling), ground_(ground) {}

  void depth_first() {
    std::vector<int> open{0};
    const size_t batch_size = ground_.batch_size();
    while (!open.empty()) {
      const size_t rest = open.size() - std::min(open.size(), batch_size);
      batch_.assign(open.begin() + rest, open.end());
      open.resize(rest);
      for (int node : batch_) sapling_.keep(node);
      expand();
      for (size_t i = children_.size(); i-- > 0;) {
        if (has_split(children_[i])) open.push_back(children_[i]);
      }
    }
  }

  // A batch is the best node and the likeliest next ones. Those are divided ahead of need, but
  // enter the tree only in their turn, so the tree is that of one node at a time.
  void best_first(int64_t max_leaves) {
    Queue frontier, undivided;
    offer(frontier, 0, 0);
    for (int64_t leaves = 1; leaves < max_leaves && !frontier.empty(); ++leaves) {
      const int best = std::get<2>(frontier.top());
      frontier.pop();
      const int64_t splits_left = max_leaves - leaves;
      if (!sapling_[best].divided) {
        batch_.assign(1, best);
        const int64_t most = std::min<int64_t>(ground_.batch_size(), (splits_left + 1) / 2);
        for (; std::ssize(batch_) < most && !undivided.empty(); undivided.pop()) {
          const int node = std::get<2>(undivided.top());
          if (node != best && !sapling_[node].divided) batch_.push_back(node);
        }
        expand(splits_left > 1);
        for (int child : children_) offer(undivided, child, child);
      }
      sapling_.keep(best);
      offer(frontier, sapling_[best].left, 2 * leaves);
      offer(frontier, sapling_[best].left + 1, 2 * leaves + 1);
    }
  }

 private:
  // By gain, then by seniority.
  using Queue = std::priority_queue<std::tuple<int64_t, int64_t, int>>;

  bool has_split(int node) const { return sapling_[node].left >= 0; }

  void offer(Queue& queue, int node, int64_t turn) const {
    if (has_split(node)) queue.emplace(rounded_gain(sapling_[node].gain), -turn, node);
  }

  void expand(bool search_children = true) {
    ground_.divide(batch_);
    children_.clear();
    for (int node : batch_) {
      sapling_[node].divided = true;
      for (int child : {sapling_[node].left, sapling_[node].left + 1}) {
        if (search_children && sapling_.may_split(child)) children_.push_back(child);
      }
    }
    ground_.search(children_);
  }

  Sapling& sapling_;
  Ground& ground_;
  std::vector<int> batch_, children_;
};

}  // namespace

void grow(Sapling& sapling, Ground& ground) {
  const int root = 0;
  if (!sapling.may_split(root)) return;
  ground.search({&root, 1});
  if (sapling[root].left < 0) return;
  Grower grower(sapling, ground);
  if (const int64_t max_leaves = sapling.settings().max_leaves; max_leaves > 0) {
    grower.best_first(max_leaves);
  } else {
    grower.depth_first();
  }
}

}  // namespace woodlot
