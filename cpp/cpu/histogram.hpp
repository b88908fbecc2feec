// Adding up rows by bin.
#pragma once

#include "cpu/workspace.hpp"

namespace woodlot {

// The rows of one node within some of the shards.
struct Part {
  int node;
  size_t first_shard, end_shard;
};

// Sets `sums` to the sums of these rows.
void sum_rows(const Workspace& work, Part part, Scratch& scratch, int64_t* sums);

// Sets the panel's cells of a whole table's histogram to the sums of these rows.
void fill_panel(const Workspace& work, const Panel& panel, Part part, Scratch& scratch,
                int64_t* histogram);

// Sets the features' histograms, which follow one another from `cells`, to the node's sums.
void fill_columns(const Workspace& work, std::span<const int> features, int node, Scratch& scratch,
                  int64_t* cells);

}  // namespace woodlot
