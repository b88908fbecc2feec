// Adding up rows by bin.
#pragma once

#include "cpu/data/row_partition.hpp"
#include "cpu/histogram/stats_table.hpp"

namespace woodlot {

// Each row's bins, what it adds to them, and the node that it is in.
struct HistogramInput {
  const BinMatrix* matrix = nullptr;
  const RowStats* stats = nullptr;
  StatsTable table;
  RowPartition rows;

  const SumLayout& layout() const { return stats->layout; }
};

// One thread's working memory.
struct HistogramScratch {
  Buffer<int64_t> gathered;  // the stats of StatsTable::kMostGathered rows

  // These are zero between uses.
  std::vector<int64_t> quantized_histogram;
  Buffer<int64_t> bundle_cells;
  size_t n_bundle_cells = 0;
};

// The rows of one node within some of the shards.
struct NodeShards {
  int node;
  size_t first_shard, end_shard;
};

// Sets the slice's cells of a whole table's histogram to the sums of these rows.
void fill_slice(const HistogramInput& input, const GroupSlice& slice, NodeShards part,
                HistogramScratch& scratch, int64_t* histogram);

// Sets the features' histograms, which follow one another from `cells`, to the node's sums.
void fill_columns(const HistogramInput& input, std::span<const int> features, int node,
                  HistogramScratch& scratch, int64_t* cells);

}  // namespace woodlot
