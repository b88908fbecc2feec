#include "rows/forest_rows.hpp"

#include <numbers>

#include "rows/quantiles.hpp"

namespace woodlot {

ForestRows::ForestRows(const BinnedTable& table, const Target& target, const double* weights,
                       TreeSettings tree_settings, ForestSettings settings, Key seed,
                       const Peers& peers, int n_threads)
    : table_(table),
      target_(target),
      tree_settings_(std::move(tree_settings)),
      settings_(settings),
      seed_(seed),
      builders_(peers, n_threads),
      weights_(weights, target.n_rows, peers, n_threads),
      terms_(target, tree_settings_.criterion, builders_.peers(), n_threads),
      draw_(target.n_rows, peers),
      counts_(n_threads),
      leaf_of_(n_threads) {
  if (weights == nullptr) return;
  fixed_weights_.reserve(target.n_rows);
  const int64_t total = sum_over(target.n_rows, n_threads, [this](size_t row) {
    return fixed_weights_[row] = weights_.fixed(row);
  });
  if (settings.n_draws > 0) {
    draw_.weigh(fixed_weights_.data(), peers, n_threads);
  } else {
    terms_.weigh(fixed_weights_.data(), peers.sum(total));
  }
}

std::vector<Tree> ForestRows::grow(int64_t first, size_t n) {
  std::vector<Tree> trees(n);
  builders_.share(n, target_.n_rows, [&](size_t i, int slot, int n_threads) {
    trees[i] = grow_one(first + int64_t(i), slot, n_threads);
  });
  return trees;
}

void ForestRows::count_draws(int64_t tree, int n_threads, uint32_t* counts) const {
  draw_.count(child_key(child_key(seed_, tree), Stream::rows), settings_.n_draws, n_threads,
              counts);
}

Tree ForestRows::grow_one(int64_t number, int slot, int n_threads) {
  TreeBuilder& builder = builders_[slot];
  builder.place(table_, builders_.peers(), n_threads);
  TargetTerms terms = terms_;
  const uint32_t* counts = nullptr;
  if (settings_.n_draws > 0) {
    counts_[slot].reserve(target_.n_rows);
    count_draws(number, n_threads, counts_[slot].data());
    terms.weigh_by_counts(counts = counts_[slot].data(), settings_.n_draws);
  }
  const Sapling& sapling = builder.grow(terms, tree_settings_, child_key(seed_, number),
                                        [=](Row row) { return !counts || counts[row] > 0; });
  std::vector<double> cover;
  cover.reserve(builder.leaves().size());
  for (int node : builder.leaves()) {
    cover.push_back(double(sapling.weight(node)) * terms.layout.weight_unit);
  }
  Tree tree = terms.harvest(builder, sapling, table_, cover, settings_.votes);
  if (settings_.deviations) set_deviations(number, sapling, slot, n_threads, tree);
  return tree;
}

// Each tree notes another quantile, spread evenly by the golden ratio. Across the trees, a row's
// leaves then give a sample of the targets near it, though no training row is stored.
void ForestRows::set_deviations(int64_t number, const Sapling& sapling, int slot, int n_threads,
                                Tree& tree) {
  tree.deviation.resize(tree.n_leaves());
  // A leaf of one row has that row's target as its value, and needs no search.
  const std::span<const int> nodes = builders_[slot].leaves();
  std::vector<uint32_t> leaves, group_of_leaf(nodes.size(), UINT32_MAX);
  for (uint32_t leaf = 0; leaf < nodes.size(); ++leaf) {
    if (sapling.count(nodes[leaf]) == 1) continue;
    group_of_leaf[leaf] = static_cast<uint32_t>(leaves.size());
    leaves.push_back(leaf);
  }
  if (leaves.empty()) return;
  leaf_of_[slot].reserve(target_.n_rows);
  const uint32_t *leaf_of = leaf_of_[slot].data(), *counts = counts_[slot].data();
  builders_[slot].note_leaves(leaf_of_[slot].data());
  const auto group_of = [&](size_t row) { return group_of_leaf[leaf_of[row]]; };
  const double level = std::fmod(0.5 + double(number) * std::numbers::phi, 1.0);
  const std::vector<double> targets = quantiles(
      target_.n_rows, leaves.size(), level, group_of,
      [y = target_.numbers](size_t row) { return y[row]; },
      [&](size_t row) {
        const int64_t weight = counts ? counts[row] : weights_.fixed(row);
        return weight == 0 || group_of(row) == UINT32_MAX ? 0 : weight;
      },
      builders_.peers(), n_threads);
  for (size_t i = 0; i < leaves.size(); ++i) {
    tree.deviation[leaves[i]] = static_cast<float>(targets[i] - tree.values[leaves[i]]);
  }
}

void ForestRows::mark_out_of_bag(int64_t first, size_t n, uint8_t* bits) {
  const size_t n_bytes = (target_.n_rows + 7) / 8;
  parallel_for(n, builders_.n_threads(), [&](size_t i, int slot) {
    checkpoint();
    counts_[slot].reserve(target_.n_rows);
    uint32_t* const counts = counts_[slot].data();
    count_draws(first + int64_t(i), 1, counts);
    uint8_t* const own = bits + i * n_bytes;
    std::fill_n(own, n_bytes, 0);
    for (size_t row = 0; row < target_.n_rows; ++row) own[row / 8] |= (counts[row] == 0) << row % 8;
  });
}

}  // namespace woodlot
