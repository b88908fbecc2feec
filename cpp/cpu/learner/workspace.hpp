// What the parts of a tree learner share.
#pragma once

#include "cpu/histogram/histogram.hpp"
#include "cpu/learner/row_copy.hpp"
#include "cpu/split/column_histogram.hpp"
#include "cpu/split/lane_search.hpp"
#include "tree/feature_sampler.hpp"

namespace woodlot {

// One thread's working memory. Its marks are zero between uses.
struct alignas(64) Scratch : HistogramScratch {
  SplitSearch search;
  FeatureSampler sampler;
  ColumnHistogram column;
  LaneSearch lanes;
  RowCopy copy;
  GrowingTree subtree;
  Split best;
  std::vector<RowPartition::Range> ranges;
  std::vector<uint8_t> marks;
  std::vector<Row> rows;
  std::vector<uint16_t> bins;
};

struct Workspace : HistogramInput {
  const Communicator* communicator = nullptr;
  int n_threads = 1;
  GrowingTree tree;
  std::vector<Scratch> scratch;

  // Sends the node's rows in shards [first, end) to its children.
  void divide(int node, size_t first, size_t end, Scratch& memory) {
    const Node& parent = tree[node];
    const BinSplit rule = BinSplit::of(tree, node, matrix->binnings());
    for (size_t shard = first; shard < end; ++shard) {
      rows.divide(*matrix, rule, node, parent.left, parent.left + 1, shard, memory.marks);
    }
  }

  // Compares the stats of two of the rows, which are in cache where their targets are not.
  bool is_plainly_impure(std::span<const Row> some, const int64_t* all_stats) const {
    if (some.size() < 2) return false;
    const auto mean = [&](Row row) {
      const int64_t* const sums = all_stats + size_t(layout().width) * row;
      return double(sums[0]) / double(layout().weight(sums[layout().n_values]));
    };
    return std::abs(mean(some[0]) - mean(some[1])) > stats->target_tolerance;
  }

  int64_t features_offered() const {
    return std::min<int64_t>(tree.settings().max_features, matrix->n_features());
  }
};

}  // namespace woodlot
