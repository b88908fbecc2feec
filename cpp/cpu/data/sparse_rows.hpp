// A sparse bin matrix's copy by rows, which says what a node's rows occupy.
#pragma once

#include "common/binning.hpp"
#include "cpu/data/bin_column.hpp"

namespace woodlot {

// The entries of some features, which are numbered by their place among `features`.
//
// A feature's bins on either side of its default bin are gathered into blocks, from the outermost
// inwards. A block that has n entries before it holds about 2√n, so the sums of blocks are few, and
// yet bound the gain of every cut within one closely.
struct SparseRows {
  enum BlockFlag : uint8_t {
    kOutermost = 1,
    kOneBin = 2,
    kUnordered = 4,  // the one block of a feature with categories or missing values
  };

  struct Entry {
    uint32_t feature, block;
  };

  std::vector<int> features;
  std::vector<uint32_t> first_block{0};  // by feature, and one more
  std::vector<uint8_t> block_flags;
  std::vector<size_t> block_start;  // among `block_rows`, which go inwards bin by bin
  std::vector<Row> block_rows;

  std::vector<size_t> row_start;
  std::vector<Entry> entries;

  size_t n_features() const { return first_block.size() - 1; }
  std::span<const Row> of_block(size_t block) const {
    return {block_rows.data() + block_start[block], block_rows.data() + block_start[block + 1]};
  }
  std::span<const Entry> of_row(Row row) const {
    return {entries.data() + row_start[row], entries.data() + row_start[row + 1]};
  }
};

// Lists parts of about equal size, enough for the threads and for a part's blocks to stay in cache.
// Features with fewer entries than `fewest` are left out.
std::vector<SparseRows> list_by_rows(std::span<const Binning> binnings,
                                     std::span<const BinColumn> columns, size_t n_rows,
                                     size_t fewest, int n_threads);

}  // namespace woodlot
