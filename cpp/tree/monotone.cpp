#include "tree/monotone.hpp"

namespace woodlot {
namespace {

struct SubtreeLeaves {
  std::span<double> values;
  std::span<const float> cover;
};

// The level at which clipping takes as much weight times height from `low` as it adds to `high`,
// which keeps the tree's mean and moves it least.
double meeting_level(SubtreeLeaves low, SubtreeLeaves high, double bottom, double top) {
  for (int halving = 0; halving < 40; ++halving) {
    const double level = bottom / 2 + top / 2;
    double balance = 0.0;
    for (size_t i = 0; i < low.values.size(); ++i) {
      balance += low.cover[i] * std::max(0.0, low.values[i] - level);
    }
    for (size_t i = 0; i < high.values.size(); ++i) {
      balance -= high.cover[i] * std::max(0.0, level - high.values[i]);
    }
    (balance > 0 ? bottom : top) = level;
  }
  return top;
}

// Leaves of two classes' shares, which may have shared their rows of values, are clipped by the
// second class's.
void make_shares_monotone(Tree& tree, std::span<const int> directions) {
  std::vector<double> shares(tree.n_leaves());
  for (int leaf = 0; leaf < tree.n_leaves(); ++leaf) shares[leaf] = tree.leaf_values(leaf)[1];
  tree.values = shares;
  tree.width = 1;
  tree.give_each_leaf_a_row();
  make_monotone(tree, directions);
  shares = std::exchange(tree.values, {});
  for (double share : shares) tree.values.insert(tree.values.end(), {1 - share, share});
  tree.width = 2;
}

}  // namespace

void make_monotone(Tree& tree, std::span<const int> directions) {
  if (directions.empty()) return;
  if (tree.width == 2) return make_shares_monotone(tree, directions);
  // A subtree's leaves are consecutive: [first, end).
  std::vector<int> first(tree.n_splits()), end(tree.n_splits());
  const auto first_of = [&](int child) { return child < 0 ? ~child : first[child]; };
  const auto end_of = [&](int child) { return child < 0 ? ~child + 1 : end[child]; };
  const auto side = [&](int child) {
    const size_t start = first_of(child), n = end_of(child) - start;
    return SubtreeLeaves{std::span(tree.values).subspan(start, n),
                         std::span(tree.cover).subspan(start, n)};
  };
  // Clipping keeps the order within each side, so working upwards undoes nothing.
  for (int split = tree.n_splits(); split-- > 0;) {
    const int left = tree.children[2 * split], right = tree.children[2 * split + 1];
    first[split] = first_of(left);
    end[split] = end_of(right);
    const int direction = directions[tree.feature[split]];
    if (direction == 0) continue;
    const SubtreeLeaves low = side(direction > 0 ? left : right),
                        high = side(direction > 0 ? right : left);
    const double top = std::ranges::max(low.values), bottom = std::ranges::min(high.values);
    if (top <= bottom) continue;
    const double level = meeting_level(low, high, bottom, top);
    for (double& value : low.values) value = std::min(value, level);
    for (double& value : high.values) value = std::max(value, level);
  }
}

}  // namespace woodlot
