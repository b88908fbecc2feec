// The search of a small node of one value, for up to eight features at once. Each feature has one
// lane of a vector.
#pragma once

#include <cstring>

#include "cpu/data/bin_column.hpp"
#include "cpu/runtime/buffer.hpp"
#include "cpu/split/split_search.hpp"

namespace woodlot {

// Features that are numbers, in the order of their ranks.
struct FeatureLanes {
  static constexpr int kMost = 8, kMostBins = 1024;

  struct Lane {
    const uint8_t* bins;
    size_t stride;  // in bytes
    int32_t mask;
    int feature, rank;

    // Bins of either width are read as two bytes. Every column has room to spare at its end.
    int32_t bin(Row row) const {
      uint16_t bytes;
      std::memcpy(&bytes, bins + row * stride, sizeof bytes);
      return bytes & mask;
    }
  };

  void add(OfferedFeature offered, const BinColumn& column) {
    lanes[size++] = {column.data, column.stride << column.wide, column.wide ? 0xFFFF : 0xFF,
                     offered.feature, offered.rank};
    n_bins = std::max(n_bins, offered.binning.n_bins);
  }

  Lane lanes[kMost];
  int size = 0;
  int n_bins = 0;  // the most that any of them has
};

// The best cuts are found in two steps. All cuts are first estimated from 32-bit sums, with a known
// bound on the error. Only those that may then be the best get their exact score.
class LaneSearch {
 public:
  // Takes the node that `search` has started, with its rows' pairs of stats, which are read four at
  // a time. Returns false if this search does not suit the node.
  bool start_node(SplitSearch& search, std::span<const Row> rows, const int64_t* pairs);

  // Replaces `best` if one of the features has a better cut. Returns a bit for each lane that is
  // left for the caller to search, such as a lone one, or a likely one with missing values.
  unsigned consider(const FeatureLanes& features, Split& best);

 private:
  struct Estimates;

  void make_room(size_t n_rows);
  void round_values(int bits);
  void read_bins(const FeatureLanes& features);
  void estimate_by_rows(Estimates& estimates);
  void estimate_by_bins(const FeatureLanes& features, Estimates& estimates);
  unsigned consider_best_cuts(const FeatureLanes& features, Split& best);
  void consider_cut(const FeatureLanes& features, int lane, int last_left, Split& best);
  unsigned consider_random_cuts(const FeatureLanes& features, Split& best);

  SplitSearch* search_ = nullptr;
  std::span<const Row> rows_;
  const int64_t* pairs_ = nullptr;
  int64_t weight_ = 0;
  int term_bits_ = 0;  // of `terms_`, or 0 until they are worked out
  float highest_estimate_ = 0;

  std::vector<double> centred_;  // by row
  std::vector<int64_t> terms_;   // by row: its rounded value, weight and count in one integer
  Buffer<int32_t> bins_;         // by row and lane
  Buffer<int64_t> cells_;        // by bin and lane, and zero between uses
};

}  // namespace woodlot
