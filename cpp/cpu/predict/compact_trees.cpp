#include "cpu/predict/compact_trees.hpp"

#include "cpu/runtime/simd.hpp"
#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr size_t kMostEdges = 2048;
constexpr int64_t kSplitsPerEdge = 8;
constexpr uint16_t kCategory = 2;

}  // namespace

CompactTrees::CompactTrees(const PackedTrees& trees, std::span<const uint8_t> categorical,
                           int n_threads)
    : categorical_(categorical),
      first_root_(uint32_t(2 * trees.split_start[trees.n_trees])),
      branches_(first_root_ + trees.n_trees) {
  choose_edges(trees);
  parallel_for(trees.n_trees, n_threads, [&](size_t tree, int) { add_tree(trees, int(tree)); });
}

// Chooses a sample of each number's thresholds as its edges.
void CompactTrees::choose_edges(const PackedTrees& trees) {
  std::vector<std::vector<double>> samples(categorical_.size());
  for (int64_t split = 0; split < trees.split_start[trees.n_trees]; split += kSplitsPerEdge) {
    const int feature = trees.feature[split];
    if (categorical_[feature] || samples[feature].size() == kMostEdges) continue;
    samples[feature].push_back(trees.threshold[split]);
  }
  for (std::vector<double>& edges : samples) {
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    finders_.emplace_back(edges);
  }
}

void CompactTrees::add_tree(const PackedTrees& trees, int tree) {
  const int64_t first = trees.split_start[tree];
  const auto set_branch = [&](uint32_t branch, int child) {
    branches_[branch] = {kLeafCode, 0, branch};
    if (child < 0) return;
    const int64_t split = first + child;
    const int feature = trees.feature[split];
    uint32_t code = kCategory;
    if (!categorical_[feature]) {
      // Values have even codes. A threshold that is an edge lies between two of those.
      int32_t rank;
      finders_[feature].rank(&trees.threshold[split], 1, &rank);
      code = 2 * rank + (finders_[feature].edge(rank - 1) == trees.threshold[split]);
    }
    branches_[branch] = {uint16_t(code), uint16_t(feature), uint32_t(2 * split)};
  };
  if (trees.n_splits(tree) > 0) set_branch(root(tree), 0);
  for (int64_t branch = 2 * first; branch < 2 * trees.split_start[tree + 1]; ++branch) {
    set_branch(uint32_t(branch), trees.children[branch]);
  }
}

bool CompactTrees::encode(int feature, const double* values, size_t n, uint16_t* codes,
                          size_t stride) const {
  if (categorical_[feature]) {
    for (size_t i = 0; i < n; ++i) codes[i * stride] = kCategory;
    return false;
  }
  return vectorised([=, &finder = finders_[feature]] {
    int32_t ranks[BinFinder::kBlock], lowest = 1;
    finder.rank(values, n, ranks);
    for (size_t i = 0; i < n; ++i) lowest = std::min(lowest, ranks[i]);
#pragma GCC unroll 4
    for (size_t i = 0; i < n; ++i) codes[i * stride] = uint16_t(2 * ranks[i]);
    return lowest == 0;
  });
}

}  // namespace woodlot
