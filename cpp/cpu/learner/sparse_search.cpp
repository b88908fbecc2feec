#include "cpu/learner/sparse_search.hpp"

#include <queue>

namespace woodlot {
namespace {

// Offered a smaller share of the features than this, a node searches them all for less than it
// would take to sum the blocks.
constexpr double kLeastShareToBound = 0.03;
// The sums that are kept for subtraction have together about this many blocks for each entry.
constexpr double kKeptBlocksPerEntry = 0.7;
constexpr int64_t kFewestRowsToKeep = 32;

}  // namespace

void SparseSearch::start_tree() {
  const BinMatrix& matrix = *work_.matrix;
  for (Kept& kept : kept_) free_.push_back(std::move(kept.sums));
  kept_.clear();
  const auto parts = matrix.sparse_rows(work_.tree.settings().min_rows_leaf, work_.n_threads);
  if (std::exchange(parts_, parts).data() != parts.data()) free_.clear();
  double n_entries = 0, n_blocks = 1;
  for (const SparseRows& part : parts) {
    n_entries += double(part.entries.size());
    n_blocks += double(part.block_flags.size() + part.n_features());
  }
  entries_a_row_ = n_entries / double(matrix.n_rows());
  entries_a_column_ = n_entries / matrix.n_features();
  most_kept_ = static_cast<size_t>(std::max(2.0, kKeptBlocksPerEntry * n_entries / n_blocks));
  const SplitSearch& search = work_.scratch[0].search;
  uses_bounds_ = search.has_one_value() && !search.draws_thresholds() &&
                 double(work_.features_offered()) >= kLeastShareToBound * matrix.n_features();

  row_labels_.assign(matrix.n_rows(), UINT32_MAX);
  node_labels_.assign(1, 0);
  int64_t least = INT64_MAX;
  for (Row row : work_.rows.rows(0, 0)) {
    row_labels_[row] = 0;
    if (uses_bounds_) least = std::min(least, work_.table.data()[size_t{2} * row + 1]);
  }
  least_row_weight_ = double(work_.layout().weight(least));
  const CutRules& rules = search.rules();
  least_side_weight_ =
      rules.l2 + std::max(double(rules.min_weight), double(rules.min_rows) * least_row_weight_);
  splits_.resize(work_.n_threads);
}

void SparseSearch::search(std::span<const int> divided, std::span<const int> nodes) {
  node_labels_.resize(work_.tree.size());
  for (int node : divided) {
    const int left = work_.tree[node].left, smaller = work_.tree.smaller_child(node);
    node_labels_[left] = node_labels_[left + 1] = node_labels_[node];
    node_labels_[smaller] = smaller;
    for (Row row : work_.rows.rows(smaller, 0)) row_labels_[row] = smaller;
  }
  // The smaller of two siblings goes first, so that its sums can be taken from its parent's.
  const bool swaps = nodes.size() == 2 && work_.tree.smaller_child(divided[0]) == nodes[1];
  subtracted_ = -1;
  for (size_t i = 0; i < nodes.size(); ++i) search_node(nodes[i ^ swaps]);
  for (int node : divided) {
    const auto kept = std::ranges::find(kept_, node, &Kept::node);
    if (kept == kept_.end()) continue;
    free_.push_back(std::move(kept->sums));
    kept_.erase(kept);
  }
}

SparseSearch::NodeSums SparseSearch::take_sums() {
  if (free_.empty()) return NodeSums(parts_.size());
  NodeSums sums = std::move(free_.back());
  free_.pop_back();
  return sums;
}

// When there is no room, the smallest node gives up its sums.
void SparseSearch::keep_or_free(int node, NodeSums sums) {
  const GrowingTree& tree = work_.tree;
  if (!uses_bounds_ || tree[node].left < 0 || tree.count(node) < kFewestRowsToKeep) {
    return free_.push_back(std::move(sums));
  }
  kept_.push_back({node, std::move(sums)});
  if (kept_.size() <= most_kept_) return;
  const auto smallest =
      std::ranges::min_element(kept_, {}, [&](const Kept& kept) { return tree.count(kept.node); });
  free_.push_back(std::move(smallest->sums));
  kept_.erase(smallest);
}

// Calls task(index, scratch, best) on the threads that this many nanoseconds can keep busy.
template <class Task>
void SparseSearch::share(size_t n_tasks, double cost, int node, Task task) {
  const int n_threads = threads_for(cost / 4, work_.n_threads);
  for (int slot = 0; slot < n_threads; ++slot) {
    splits_[slot].score = kNoScore;
    work_.scratch[slot].search.start_node(work_.tree, node);
  }
  parallel_for(n_tasks, n_threads,
               [&](size_t index, int slot) { task(index, work_.scratch[slot], splits_[slot]); });
  for (int slot = 1; slot < n_threads; ++slot) splits_[0].take_if_better(splits_[slot]);
}

void SparseSearch::search_node(int node) {
  GrowingTree& tree = work_.tree;
  sampler_.start(tree, node, work_.matrix->n_features());
  sampler_.draw_all();
  const double n_entries = double(tree.count(node)) * entries_a_row_;
  if (n_entries > 1000) checkpoint();
  if (!uses_bounds_ && 4 * n_entries > sampler_.quota() * (entries_a_column_ + 30)) {
    search_by_rank(node);
    return tree.propose(node, splits_[0]);
  }

  const int parent = tree[node].parent;
  const auto kept = std::ranges::find(kept_, parent, &Kept::node);
  const bool inherits = kept != kept_.end() && node != tree.smaller_child(parent);
  NodeSums sums = inherits ? std::move(kept->sums) : take_sums();
  NodeSums* const of_parent = kept != kept_.end() && !inherits ? &kept->sums : nullptr;
  if (inherits) kept_.erase(kept);
  const int64_t* const pairs = uses_bounds_ ? work_.table.data() : nullptr;
  share(parts_.size(), 4 * n_entries, node, [&](size_t part, Scratch& scratch, Split& best) {
    if (inherits) {
      if (subtracted_ != parent)
        sums[part].subtract(work_.rows.rows(tree.smaller_child(parent), 0), pairs);
    } else {
      sums[part].set(parts_[part], work_.rows.rows(node, 0), pairs, work_.layout());
    }
    if (of_parent != nullptr)
      (*of_parent)[part].subtract(sums[part], work_.layout(), least_side_weight_);
    search_part(node, parts_[part], sums[part], scratch, best);
  });
  if (of_parent != nullptr) subtracted_ = parent;
  if (!splits_[0].found()) search_beyond_quota(node, sums);
  tree.propose(node, splits_[0]);
  keep_or_free(node, std::move(sums));
}

void SparseSearch::search_by_rank(int node) {
  constexpr int kRun = 64;
  const int quota = sampler_.quota();
  share((quota + kRun - 1) / kRun, quota * (entries_a_column_ + 30), node,
        [&](size_t run, Scratch& scratch, Split& best) {
          for (int rank = int(run) * kRun, end = std::min(quota, rank + kRun); rank < end; ++rank) {
            consider(node, sampler_.at(rank), rank, scratch, best);
          }
        });
  for (int rank = quota; rank < sampler_.size() && !splits_[0].found(); ++rank) {
    consider(node, sampler_.at(rank), rank, work_.scratch[0], splits_[0]);
  }
}

void SparseSearch::search_part(int node, const SparseRows& part, BlockSums& sums, Scratch& scratch,
                               Split& best) const {
  const CutRules rules = scratch.search.rules();
  const int64_t* const totals = scratch.search.totals();
  const double weight = rules.weight(totals[rules.layout.n_values]) + rules.l2;
  const NodeBounds bounds{rules,
                          work_.tree.count(node),
                          double(totals[0]) / weight,
                          weight,
                          least_row_weight_,
                          least_side_weight_,
                          row_labels_.data(),
                          node_labels_[node],
                          work_.table.data()};
  // A little under the best, since a feature of a lower rank wins a tie, and gains are rounded.
  const auto gain_to_reach = [&] {
    return best.found() ? std::bit_cast<double>(best.score) * (1 - 1e-6) : 0.0;
  };
  double gain = gain_to_reach();
  for (uint32_t place : sums.occupied()) {
    if (sums.n_entries(place) < rules.min_rows) continue;
    if (uses_bounds_ && !sums.may_reach(place, bounds, gain)) continue;
    const int feature = part.features[place], rank = sampler_.rank_of(feature);
    if (rank >= sampler_.quota() || (uses_bounds_ && sums.bound(place, bounds, gain) < gain))
      continue;
    consider(node, feature, rank, scratch, best);
    gain = gain_to_reach();
  }
}

// Goes through the occupied features that were not offered, until one can split the node.
void SparseSearch::search_beyond_quota(int node, const NodeSums& sums) {
  if (sampler_.quota() == sampler_.size()) return;
  std::vector<int> ranks;
  for (size_t part = 0; part < sums.size(); ++part) {
    for (uint32_t place : sums[part].occupied()) {
      if (sums[part].n_entries(place) < work_.tree.settings().min_rows_leaf) continue;
      const int rank = sampler_.rank_of(parts_[part].features[place]);
      if (rank >= sampler_.quota() && rank < sampler_.size()) ranks.push_back(rank);
    }
  }
  std::priority_queue lowest(std::greater<int>(), std::move(ranks));
  for (; !lowest.empty() && !splits_[0].found(); lowest.pop()) {
    consider(node, sampler_.at(lowest.top()), lowest.top(), work_.scratch[0], splits_[0]);
  }
}

void SparseSearch::consider(int node, int feature, int rank, Scratch& scratch, Split& best) const {
  const SparseColumn& column = *work_.matrix->column(feature).sparse;
  const std::span<const Row> rows = work_.rows.rows(node, 0);
  const size_t size = column.rows.size();
  if (scratch.bins.size() < size) scratch.bins.resize(size);
  if (scratch.rows.size() < size) scratch.rows.resize(size);
  Row* const listed = scratch.rows.data();
  uint16_t* const bins = scratch.bins.data();
  size_t n = 0;
  if (16 * rows.size() < size) {
    column.read(rows, bins);
    for (size_t i = 0; i < rows.size(); ++i) {
      listed[n] = rows[i], bins[n] = bins[i];
      n += bins[n] != column.default_bin;
    }
  } else {
    const uint32_t *const labels = row_labels_.data(), label = node_labels_[node];
    for (size_t i = 0; i < size; ++i) {
      listed[n] = column.rows[i], bins[n] = column.bins[i];
      n += labels[column.rows[i]] == label;
    }
  }
  if (int64_t(n) < work_.tree.settings().min_rows_leaf) return;
  scratch.column.consider(scratch.search, {feature, rank, work_.matrix->binnings()[feature]},
                          {{bins, n}, listed, work_.table.data(), column.default_bin}, best);
}

}  // namespace woodlot
