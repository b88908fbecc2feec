#include "cpu/learner/tree_learner.hpp"

#include <stdexcept>

#include "cpu/learner/leaf_sweep.hpp"
#include "cpu/learner/small_search.hpp"
#include "tree/grower.hpp"

namespace woodlot {

TreeLearner::TreeLearner(const Communicator& communicator, int n_threads) {
  work_.communicator = &communicator;
  set_threads(n_threads);
}

void TreeLearner::set_threads(int n_threads) {
  work_.n_threads = n_threads;
  if (std::ssize(work_.scratch) < n_threads) work_.scratch.resize(n_threads);
}

// Each node notes its rows in each shard, which is too much for many nodes on many threads.
// A search by entries shares out the features instead.
void TreeLearner::start_rows(const BinMatrix& matrix, bool many_nodes) {
  work_.matrix = &matrix;
  const int most_shards = is_by_entry_ ? 1 : many_nodes ? 8 : INT32_MAX;
  work_.rows.start(matrix.n_rows(), std::min(work_.n_threads, most_shards));
}

const GrowingTree& TreeLearner::grow(const BinMatrix& matrix, const RowStats& stats,
                                     const RowSample& sample, const TreeSettings& settings,
                                     Key key) {
  is_by_entry_ = matrix.is_sparse() || (work_.communicator->alone() &&
                                        SparseSearch::pays(matrix, stats.layout, settings));
  start_rows(matrix, settings.max_leaves == 0 && settings.max_depth > 12);
  work_.stats = &stats;
  if (matrix.is_sparse() && !work_.communicator->alone())
    throw std::invalid_argument("Workers cannot share a sparse bin matrix.");
  const SumLayout& layout = stats.layout;
  work_.table.start(stats, matrix.n_rows(), !is_by_entry_);
  for (Scratch& scratch : std::span(work_.scratch).first(work_.n_threads)) {
    scratch.search.start_tree(settings, layout, matrix.most_bins());
    scratch.gathered.reserve(most_small_rows(settings, layout) * layout.row_width());
    scratch.column.start_tree(layout, matrix.most_bins());
  }
  work_.tree.start(settings, layout, key, fill_root(sample));
  is_by_entry_ ? by_entry_.start_tree() : by_group_.start_tree();
  for (Grower grower(work_.tree, batch_size()); grower.next();) {
    divide(grower.to_divide());
    search(grower.to_search());
  }
  leaves_ = work_.tree.finish();
  return work_.tree;
}

// One pass draws the sample, works out the rows' stats and adds them up.
std::vector<int64_t> TreeLearner::fill_root(const RowSample& sample) {
  const size_t n_shards = work_.rows.n_shards(), width = work_.layout().width;
  std::vector<int64_t> totals(n_shards * width);
  work_.rows.select([&](size_t begin, size_t n, uint8_t* in, size_t shard) {
    vectorised([=] { sample.mark(begin, n, in); });
    std::vector<int64_t> sums(width);
    work_.table.write(begin, n, in, sums.data());
    for (size_t lane = 0; lane < width; ++lane) totals[shard * width + lane] += sums[lane];
  });
  return add_up_shards(std::move(totals), width);
}

// Takes `width` sums for each shard, and returns their totals over all shards and workers.
std::vector<int64_t> TreeLearner::add_up_shards(std::vector<int64_t> sums, size_t width) const {
  for (size_t i = width; i < sums.size(); ++i) sums[i % width] += sums[i];
  sums.resize(width);
  work_.communicator->sum(sums);
  return sums;
}

int TreeLearner::batch_size() const {
  const bool best_first = work_.tree.settings().max_leaves > 0;
  // On a cluster, round trips cost more than the few nodes that are divided in vain.
  if (!work_.communicator->alone()) return best_first ? 64 : 1024;
  if (work_.n_threads == 1 || is_by_entry_) return 1;
  // A batch makes threads take each other's rows, which only a large team gains from.
  return best_first ? (work_.n_threads + 2) / 3 : 64 * work_.n_threads;
}

// The rows are moved in `search`, where one task can divide a node and sum its smaller child.
void TreeLearner::divide(std::span<const int> nodes) {
  work_.rows.make_room(work_.tree.size());
  for (int node : nodes) steps_ += size_t(work_.tree.count(node));
  if ((steps_ += 256) > 1 << 16) {
    steps_ = 0;
    checkpoint();
  }
  divided_ = nodes;
  undivided_.assign(nodes.begin(), nodes.end());
}

void TreeLearner::divide_now() {
  const size_t n_shards = work_.rows.n_shards(), n_nodes = undivided_.size();
  double n_rows = 0;
  for (int node : undivided_) n_rows += double(work_.tree.count(node));
  const size_t n_groups = std::min<size_t>(n_nodes, (work_.n_threads + n_shards - 1) / n_shards);
  const auto divide_some = [&](size_t task, int slot) {
    for (size_t i = task / n_shards; i < n_nodes; i += n_groups) {
      work_.divide(undivided_[i], task % n_shards, task % n_shards + 1, work_.scratch[slot]);
    }
  };
  parallel_for(n_groups * n_shards, threads_for(n_rows * 2, work_.n_threads), divide_some);
  undivided_.clear();
}

void TreeLearner::search(std::span<const int> nodes) {
  if (work_.stats->has_target_values || is_by_entry_) divide_now();
  if (work_.stats->has_target_values) nodes = drop_pure(nodes);
  if (is_by_entry_) return by_entry_.search(divided_, nodes);
  left_over_.clear();
  while (!nodes.empty()) {
    const bool siblings =
        nodes.size() > 1 && work_.tree[nodes[0]].parent == work_.tree[nodes[1]].parent;
    const auto family = nodes.first(siblings ? 2 : 1);
    if (!by_group_.accept(family)) {
      for (int node : family) left_over_.push_back(node);
    }
    nodes = nodes.subspan(family.size());
  }
  for (int node : divided_) by_group_.forget(node);
  by_group_.plan(undivided_);
  divide_now();
  by_group_.search();
  by_column_.search(left_over_);
}

std::span<const int> TreeLearner::drop_pure(std::span<const int> nodes) {
  // Each node has its highest target value and minus its lowest, up to the first two that differ.
  target_ends_.assign(2 * nodes.size(), -kInfinity);
  for (size_t i = 0; i < nodes.size(); ++i) {
    double &highest = target_ends_[2 * i], &minus_lowest = target_ends_[2 * i + 1];
    if (work_.is_plainly_impure(work_.rows.rows(nodes[i], 0), work_.table.data()))
      highest = minus_lowest = kInfinity;
    for (int shard = 0; shard < work_.rows.n_shards(); ++shard) {
      for (Row row : work_.rows.rows(nodes[i], shard)) {
        if (highest > -minus_lowest) break;
        const double value = work_.stats->target_value(row);
        highest = std::max(highest, value);
        minus_lowest = std::max(minus_lowest, -value);
      }
    }
  }
  work_.communicator->max(target_ends_);
  impure_.clear();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (target_ends_[2 * i] > -target_ends_[2 * i + 1]) impure_.push_back(nodes[i]);
  }
  return impure_;
}

void TreeLearner::find_leaves(const BinMatrix& matrix, const Tree& tree, bool just_grown,
                              uint32_t* leaf_of) {
  size_t n_placed = 0;
  if (just_grown) {
    for (int node : leaves_) n_placed += work_.rows.count(node);
  }
  if (tree.n_leaves() <= LeafSweep::kMostLeaves && !matrix.is_sparse()) {
    const double to_route = 1 - double(n_placed) / double(std::max<size_t>(matrix.n_rows(), 1));
    const LeafSweep sweep(matrix, tree);
    if (sweep.cost() < 1.0 + to_route * (1 + bits_for(tree.n_leaves()))) {
      return sweep.write_leaves(work_.n_threads, leaf_of);
    }
  }
  if (!just_grown) {
    route(matrix, tree);
  } else if (n_placed < matrix.n_rows()) {
    for_each_row(matrix.n_rows(), work_.n_threads, [=](size_t row) { leaf_of[row] = UINT32_MAX; });
    write_leaves(leaf_of);
    route(matrix, tree, [=](size_t begin, size_t n, uint8_t* __restrict in, size_t) {
      for (size_t i = 0; i < n; ++i) in[i] = leaf_of[begin + i] == UINT32_MAX;
    });
  }
  write_leaves(leaf_of);
}

void TreeLearner::route(const BinMatrix& matrix, const Tree& tree) {
  route(matrix, tree, [](size_t, size_t n, uint8_t* in, size_t) { std::fill_n(in, n, 1); });
}

// A split's node has its number, and the leaves' follow.
void TreeLearner::route(const BinMatrix& matrix, const Tree& tree,
                        const RowPartition::Marker& mark) {
  is_by_entry_ = false;
  start_rows(matrix, tree.n_splits() > 4096);
  work_.rows.select(mark);
  work_.rows.make_room(tree.n_splits() + tree.n_leaves());
  parallel_for(work_.rows.n_shards(), work_.n_threads, [&](size_t shard, int slot) {
    for (int split = 0; split < tree.n_splits(); ++split) {
      work_.rows.divide(matrix, BinSplit::of(tree, split, matrix.binnings()), split,
                        tree.node_of(tree.children[2 * split]),
                        tree.node_of(tree.children[2 * split + 1]), shard,
                        work_.scratch[slot].marks);
    }
  });
  leaves_.resize(tree.n_leaves());
  std::iota(leaves_.begin(), leaves_.end(), tree.n_splits());
}

void TreeLearner::write_leaves(uint32_t* leaf_of) const {
  for_each_run([leaf_of](size_t leaf, std::span<const Row> rows, size_t) {
    for (Row row : rows) leaf_of[row] = static_cast<uint32_t>(leaf);
  });
}

std::vector<int64_t> TreeLearner::sums_by_leaf(const AddRows& add) const {
  const size_t n = leaves_.size();
  std::vector<int64_t> sums(n * n_shards());
  for_each_run(
      [&](size_t leaf, auto rows, size_t shard) { add(leaf, rows, sums[shard * n + leaf]); });
  return add_up_shards(std::move(sums), n);
}

std::vector<double> TreeLearner::cover(const SampleWeights& weights) const {
  const auto add = [weights](size_t, std::span<const Row> rows, int64_t& sum) {
    const auto add_row = [&](int64_t total, Row row) { return total + weights.fixed(row); };
    sum += weights.data() ? std::accumulate(rows.begin(), rows.end(), int64_t{0}, add_row)
                          : std::ssize(rows);
  };
  std::vector<double> cover;
  for (int64_t sum : sums_by_leaf(add)) cover.push_back(double(sum) * weights.unit());
  return cover;
}

}  // namespace woodlot
