// What the parts of a tree builder share.
#pragma once

#include "cpu/contributions.hpp"
#include "cpu/row_sets.hpp"
#include "grow/feature_draw.hpp"
#include "grow/split_search.hpp"

namespace woodlot {

// One thread's working memory. Its histograms, bitmap and marks are zero between uses.
struct alignas(64) Scratch {
  static constexpr size_t kChunk = 2048;  // rows gathered at a time

  SplitSearch search;
  FeatureDraw draw;
  Buffer<int64_t> gathered;
  std::vector<int64_t> narrow_histogram, column_histogram;
  std::vector<uint64_t> occupied;
  std::vector<uint8_t> marks;
  std::vector<Row> rows;
};

struct Workspace {
  const BinnedTable* table = nullptr;
  const Peers* peers = nullptr;
  const Contributions* contributions = nullptr;
  int n_threads = 1;
  Sapling sapling;
  RowSets rows;
  std::vector<Scratch> scratch;

  const Layout& layout() const { return contributions->layout; }

  int64_t features_offered() const {
    return std::min<int64_t>(sapling.settings().max_features, table->n_features());
  }
};

}  // namespace woodlot
