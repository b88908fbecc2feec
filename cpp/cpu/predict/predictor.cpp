#include "cpu/predict/predictor.hpp"

#include "cpu/predict/walk.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr size_t kFewestSweptRows = 32;
constexpr size_t kMostSteps = 1024;

// Adds one leaf's weighted values to one row's scores.
[[gnu::always_inline]] inline void add_leaf(const PackedTrees& trees, int tree, int leaf,
                                            double* __restrict scores) {
  const size_t width = trees.width;
  const double* const values =
      trees.values + trees.value_row[trees.first_leaf(tree) + leaf] * width;
  const double weight = trees.weight[tree];
  scores += trees.output[tree];
  scores[0] += weight * values[0];
  for (size_t k = 1; k < width; ++k) scores[k] += weight * values[k];
}

// Adds one tree's weighted values. A width that is known when compiling unrolls the inner loops.
template <class Leaf, class Width>
void add_values(const PackedTrees& trees, int tree, const Leaf* leaves, size_t n, Width width,
                size_t n_outputs, double* __restrict scores) {
  const int32_t* const value_row = trees.value_row + trees.first_leaf(tree);
  const double* const values = trees.values;
  const double weight = trees.weight[tree];
  const size_t n_leaves = trees.n_splits(tree) + 1;
  scores += trees.output[tree];
  if (n >= 2 * n_leaves && n_leaves * width <= kMostSteps) {
    double steps[kMostSteps];
    for (size_t leaf = 0; leaf < n_leaves; ++leaf) {
      for (size_t k = 0; k < width; ++k) {
        steps[leaf * width + k] = weight * values[value_row[leaf] * width + k];
      }
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < n; ++i) {
      for (size_t k = 0; k < width; ++k) scores[i * n_outputs + k] += steps[leaves[i] * width + k];
    }
    return;
  }
  for (size_t i = 0; i < n; ++i) {
    const double* const leaf = values + value_row[leaves[i]] * width;
    for (size_t k = 0; k < width; ++k) scores[i * n_outputs + k] += weight * leaf[k];
  }
}

template <class Leaf>
void add_tree(const PackedTrees& trees, int tree, const Leaf* leaves, size_t n, size_t n_outputs,
              double* scores) {
  const auto add = [&](auto width) {
    add_values(trees, tree, leaves, n, width, n_outputs, scores);
  };
  if (trees.width == 1) return add(std::integral_constant<size_t, 1>{});
  if (trees.width == 2) return add(std::integral_constant<size_t, 2>{});
  add(size_t(trees.width));
}

}  // namespace

Predictor::Predictor(const PackedTrees& trees, std::vector<Feature> features,
                     std::vector<double> base)
    : trees_(trees), features_(std::move(features)), base_(std::move(base)) {
  std::vector<bool> is_used(features_.size());
  for (int64_t split = 0; split < trees.split_start[trees.n_trees]; ++split) {
    is_used[trees.feature[split]] = true;
  }
  for (int feature = 0; feature < std::ssize(features_); ++feature) {
    if (is_used[feature]) used_.push_back(feature);
    categorical_.push_back(features_[feature].reading == Reading::category);
  }
}

// Returns the compact trees, or null if the walks would not repay them and the rows' encoding.
const CompactTrees* Predictor::compact_for(size_t n_rows, size_t n_trees, int n_threads) const {
  const auto n_splits = size_t(trees_.split_start[trees_.n_trees]);
  if (n_rows < Walk::kMostWalkers || 4 * n_rows * n_trees < n_splits ||
      16 * n_trees < used_.size() || !CompactTrees::can_hold(trees_, features_.size())) {
    return nullptr;
  }
  std::lock_guard lock(compact_mutex_);
  if (!compact_) compact_.emplace(trees_, categorical_, n_threads);
  return &*compact_;
}

// Calls start(begin, n) on each block of rows, then visit(tree, begin, n, leaves) for each tree.
template <class Start, class Visitor>
void Predictor::visit_leaves(const Source& source, Request request, Start start,
                             Visitor visit) const {
  const auto [first_tree, end_tree, most_threads] = request;
  const size_t n_rows = source.n_rows;
  const double n_visits = double(n_rows) * double(end_tree - first_tree + std::ssize(used_));
  if (n_rows >= kFewestSweptRows) {
    std::call_once(sweep_built_, [&] { sweep_ = Sweep::of(trees_, features_); });
  }
  // The sweep encodes the rows for all trees, which a few of them do not repay.
  if (n_rows >= kFewestSweptRows && sweep_ &&
      size_t(end_tree - first_tree) * 32 >= sweep_->n_columns()) {
    const int n_threads = threads_for(n_visits / 10, most_threads);
    std::vector<std::vector<uint8_t>> columns(n_threads);
    parallel_blocks(n_rows, Sweep::kBlock, n_threads, [&](size_t begin, size_t end, int slot) {
      uint8_t leaves[Sweep::kBlock];
      columns[slot].resize(sweep_->n_columns() * Sweep::kBlock);
      sweep_->encode(source, features_, begin, end - begin, columns[slot].data());
      start(begin, end - begin);
      for (int tree = first_tree; tree < end_tree; ++tree) {
        sweep_->find_leaves(tree, columns[slot].data(), end - begin, leaves);
        visit(tree, begin, end - begin, leaves);
      }
    });
    return;
  }

  // Blocks are long, so that a tree serves many rows each time that it comes into cache.
  const int n_threads = threads_for(n_visits, most_threads);
  std::optional<StoredRows> stored;
  if (source.is_mostly_zero) stored.emplace(source, features_, used_);
  const CompactTrees* const compact =
      stored ? nullptr : compact_for(n_rows, end_tree - first_tree, n_threads);
  const size_t n_cells = compact ? 1 << 20 : 1 << 19;
  const size_t longest = std::clamp<size_t>(n_cells / (features_.size() + 1), 16, 1 << 15);
  const size_t n_blocks = (n_rows / longest / n_threads + 1) * n_threads;
  const size_t block = (n_rows / n_blocks + 1) | 1;
  std::vector<std::optional<Walk>> walks(n_threads);
  parallel_blocks(n_rows, block, n_threads, [&](size_t begin, size_t end, int slot) {
    if (!walks[slot]) walks[slot].emplace(trees_, compact, features_, used_, categorical_);
    Walk& walk = *walks[slot];
    const size_t n = end - begin;
    stored ? walk.read(*stored, begin, n) : walk.read(source, begin, n);
    start(begin, n);
    for (int first = first_tree; first < end_tree; first += walk.trees_at_once()) {
      if (n >= Walk::kMostWalkers) checkpoint();
      const int last = std::min(end_tree, first + walk.trees_at_once());
      const int32_t* const leaves = walk.find_leaves(first, last);
      for (int tree = first; tree < last; ++tree)
        visit(tree, begin, n, leaves + (tree - first) * n);
    }
  });
}

void Predictor::add(const Source& source, Request request, bool from_base, const uint8_t* voters,
                    double* scores) const {
  const size_t width = n_outputs(), n_bytes = (source.n_rows + 7) / 8;
  const auto start = [&](size_t begin, size_t n) {
    if (!from_base) return;
    for (size_t row = begin; row < begin + n; ++row) {
      for (size_t k = 0; k < width; ++k) scores[row * width + k] = base_[k];
    }
  };
  visit_leaves(source, request, start, [&](int tree, size_t begin, size_t n, const auto* leaves) {
    if (voters == nullptr && n == 1) return add_leaf(trees_, tree, *leaves, scores + begin * width);
    if (voters == nullptr) return add_tree(trees_, tree, leaves, n, width, scores + begin * width);
    const uint8_t* const bits = voters + (tree - request.first_tree) * n_bytes;
    for (size_t row = begin; row < begin + n; ++row) {
      if (bits[row / 8] >> row % 8 & 1)
        add_leaf(trees_, tree, leaves[row - begin], scores + row * width);
    }
  });
}

void Predictor::apply(const Source& source, Request request, int32_t* out) const {
  const size_t n_trees = request.end_tree - request.first_tree;
  const auto note = [&](int tree, size_t begin, size_t n, const auto* leaves) {
    for (size_t i = 0; i < n; ++i)
      out[(begin + i) * n_trees + tree - request.first_tree] = leaves[i];
  };
  visit_leaves(source, request, [](size_t, size_t) {}, note);
}

}  // namespace woodlot
