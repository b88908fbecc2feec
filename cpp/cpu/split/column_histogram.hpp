// Searching one feature of a node from a list of its rows' bins, at a cost that follows the list.
#pragma once

#include "cpu/split/split_search.hpp"

namespace woodlot {

// Some of a node's rows: row i has bins[i], and the stats at places[i] of an unpacked list.
struct BinnedRows {
  std::span<const uint16_t> bins;
  const uint32_t* places;
  const int64_t* stats;
  int other_bin = -1;  // that of all the node's other rows, if it has any
};

class ColumnHistogram {
 public:
  void start_tree(const SumLayout& layout, int max_bins);

  // Replaces `best` if the feature has a better cut.
  void consider(SplitSearch& search, OfferedFeature offered, BinnedRows rows, Split& best);

  // Returns room for three cells, which must be left at zero.
  int64_t* cells() { return cells_.data(); }

 private:
  template <class StatsRow>
  void consider_all_bins(SplitSearch& search, OfferedFeature offered, BinnedRows rows, Split& best);
  template <class StatsRow>
  void consider_occupied(SplitSearch& search, OfferedFeature offered, BinnedRows rows, Split& best);

  // The cells and the bitmap are zero between uses.
  std::vector<int64_t> cells_;
  std::vector<uint64_t> occupied_;
  std::vector<uint16_t> listed_;
};

}  // namespace woodlot
