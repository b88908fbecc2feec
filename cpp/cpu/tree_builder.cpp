#include "cpu/tree_builder.hpp"

#include "cpu/histogram.hpp"

namespace woodlot {

void TreeBuilder::place(const BinnedTable& table, const Peers& peers, int n_threads) {
  work_.table = &table;
  work_.peers = &peers;
  work_.n_threads = n_threads;
  if (std::ssize(work_.scratch) < n_threads) work_.scratch.resize(n_threads);
}

void TreeBuilder::grow_selected(const Contributions& contributions, const TreeSettings& settings,
                                Key key) {
  const Layout& layout = contributions.layout;
  const size_t width = layout.width, most_bins = work_.table->most_bins();
  work_.contributions = &contributions;
  for (Scratch& scratch : std::span(work_.scratch).first(work_.n_threads)) {
    scratch.search.start_tree(settings, layout, work_.table->most_bins());
    scratch.gathered.reserve(Scratch::kChunk * layout.row_width());
    scratch.column_histogram.resize(most_bins * width);
    scratch.occupied.resize(std::bit_ceil(most_bins / 64 + 1));
  }

  const size_t n_shards = work_.rows.n_shards();
  std::vector<int64_t> totals(n_shards * width);
  parallel_for(n_shards, work_.n_threads, [&](size_t shard, int slot) {
    sum_rows(work_, {0, shard, shard + 1}, work_.scratch[slot], &totals[shard * width]);
  });
  for (size_t i = width; i < totals.size(); ++i) totals[i % width] += totals[i];
  totals.resize(width);
  work_.peers->sum(totals);

  work_.sapling.start(settings, layout, key, totals);
  by_panel_.start_tree();
  divided_ = {};
  woodlot::grow(work_.sapling, *this);
  leaves_ = work_.sapling.leaves();
}

int TreeBuilder::batch_size() const {
  const bool best_first = work_.sapling.settings().max_leaves > 0;
  // On a cluster, round trips cost more than the few nodes that are divided in vain.
  if (!work_.peers->alone()) return best_first ? 64 : 1024;
  if (work_.n_threads == 1) return 1;
  return best_first ? (work_.n_threads + 3) / 4 : 64 * work_.n_threads;
}

void TreeBuilder::divide(std::span<const int> nodes) {
  const Sapling& sapling = work_.sapling;
  const size_t n_shards = work_.rows.n_shards();
  work_.rows.make_room(sapling.size());
  double n_rows = 0;
  for (int node : nodes) n_rows += double(sapling.count(node));
  if ((steps_ += size_t(n_rows) + 256) > 1 << 16) {
    steps_ = 0;
    checkpoint();
  }
  const size_t n_groups =
      std::min<size_t>(nodes.size(), (work_.n_threads + n_shards - 1) / n_shards);
  parallel_for(n_groups * n_shards, threads_for(n_rows * 2, work_.n_threads),
               [&](size_t task, int slot) {
                 for (size_t i = task / n_shards; i < nodes.size(); i += n_groups) {
                   const Node& node = sapling[nodes[i]];
                   Rule rule{node.cut.feature, node.cut.gaps == Gaps::left};
                   if (work_.table->binnings()[rule.feature].categorical) {
                     rule.levels = sapling.levels(nodes[i], !rule.gap_left);
                   } else {
                     rule.last_left = node.cut.left;
                   }
                   work_.rows.divide(*work_.table, rule, nodes[i], node.left, node.left + 1,
                                     task % n_shards, work_.scratch[slot].marks);
                 }
               });
  divided_ = nodes;
}

void TreeBuilder::search(std::span<const int> nodes) {
  if (work_.contributions->graded) nodes = drop_pure(nodes);
  left_over_.clear();
  while (!nodes.empty()) {
    const bool siblings =
        nodes.size() > 1 && work_.sapling[nodes[0]].parent == work_.sapling[nodes[1]].parent;
    const auto family = nodes.first(siblings ? 2 : 1);
    if (!by_panel_.accept(family)) {
      for (int node : family) left_over_.push_back(node);
    }
    nodes = nodes.subspan(family.size());
  }
  for (int node : divided_) by_panel_.forget(node);
  by_panel_.search();
  by_column_.search(left_over_);
}

std::span<const int> TreeBuilder::drop_pure(std::span<const int> nodes) {
  // For each node, its highest grade and minus its lowest, as far as the first two that differ.
  grades_.assign(2 * nodes.size(), -kInfinity);
  for (size_t i = 0; i < nodes.size(); ++i) {
    double &highest = grades_[2 * i], &minus_lowest = grades_[2 * i + 1];
    for (int shard = 0; shard < work_.rows.n_shards(); ++shard) {
      for (Row row : work_.rows.rows(nodes[i], shard)) {
        if (highest > -minus_lowest) break;
        const double grade = work_.contributions->grade(row);
        highest = std::max(highest, grade);
        minus_lowest = std::max(minus_lowest, -grade);
      }
    }
  }
  work_.peers->max(grades_);
  impure_.clear();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (grades_[2 * i] > -grades_[2 * i + 1]) impure_.push_back(nodes[i]);
  }
  return impure_;
}

// A split's node has its number, and the leaves' follow.
void TreeBuilder::route_selected(const Tree& tree) {
  const auto node_of = [&](int child) { return child < 0 ? tree.n_splits() + ~child : child; };
  work_.rows.make_room(tree.n_splits() + tree.n_leaves());
  parallel_for(work_.rows.n_shards(), work_.n_threads, [&](size_t shard, int slot) {
    for (int split = 0; split < tree.n_splits(); ++split) {
      Rule rule{tree.feature[split], tree.gap_left[split] != 0};
      if (const Binning& binning = work_.table->binnings()[rule.feature]; binning.categorical) {
        rule.levels = tree.levels(split);
        rule.level_to_bin = 1;
      } else {
        rule.last_left = binning.last_left(tree.threshold[split]);
      }
      work_.rows.divide(*work_.table, rule, split, node_of(tree.children[2 * split]),
                        node_of(tree.children[2 * split + 1]), shard, work_.scratch[slot].marks);
    }
  });
  leaves_.resize(tree.n_leaves());
  std::iota(leaves_.begin(), leaves_.end(), tree.n_splits());
}

void TreeBuilder::note_leaves(uint32_t* leaf_of) const {
  for_each_run([leaf_of](size_t leaf, std::span<const Row> rows, size_t) {
    for (Row row : rows) leaf_of[row] = static_cast<uint32_t>(leaf);
  });
}

}  // namespace woodlot
