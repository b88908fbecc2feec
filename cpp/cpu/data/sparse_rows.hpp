// A bin matrix's entries by rows, which say what a node's rows occupy. An entry is a cell outside
// its feature's default bin.
#pragma once

#include "common/binning.hpp"
#include "cpu/data/bin_column.hpp"

namespace woodlot {

// The entries of some features, each given as its block.
//
// A *chain* is a feature's bins on one side of its default bin, gathered into blocks from the
// outermost inwards. A block that has n entries before it holds about √n, so the sums of
// blocks are few, and yet bound the gain of every cut within one closely. A feature with categories
// or missing values has no order, and is one chain of one block.
//
// A *panel* is eight chains of like length, which vector code goes through side by side. Each
// *level* of a panel has one block of each chain, and blocks are numbered level after level.
struct SparseRows {
  static constexpr uint32_t kLanes = 8;

  std::vector<int> features;             // by chain; the last panel may not be full
  std::vector<uint32_t> first_level{0};  // by panel, and one more
  std::vector<uint8_t> unordered;        // by panel, with a bit for each chain
  std::vector<uint8_t> one_bin;          // by level, with a bit for each block of a single bin
  std::vector<uint32_t> panel_of;        // by level

  std::vector<size_t> row_start;
  std::vector<uint32_t> blocks;

  size_t n_panels() const { return unordered.size(); }
  size_t n_blocks() const { return panel_of.size() * kLanes; }
  uint32_t chain_of(uint32_t block) const {
    return panel_of[block / kLanes] * kLanes + block % kLanes;
  }
  std::span<const uint32_t> of_row(Row row) const {
    return {blocks.data() + row_start[row], blocks.data() + row_start[row + 1]};
  }
};

// Lists parts of about equal size, enough for the threads and for a part's blocks to stay in cache.
// Chains with fewer entries than `fewest` are left out, since they cannot fill a leaf.
std::vector<SparseRows> list_by_rows(std::span<const Binning> binnings,
                                     std::span<const BinColumn> columns, size_t n_rows,
                                     size_t fewest, int n_threads);

}  // namespace woodlot
