// Every row's stats for one tree, which are worked out once and read at each node.
#pragma once

#include <span>

#include "cpu/runtime/buffer.hpp"
#include "tree/row_stats.hpp"

namespace woodlot {

class StatsTable {
 public:
  static constexpr size_t kMostGathered = 2048;

  // Quantized stats take one integer a row only if they `may_pack`.
  void start(const RowStats& stats, size_t n_rows, bool may_pack);

  // Fills rows [begin, begin + n), and adds those that stay `in` the sample to the totals.
  void write(size_t begin, size_t n, uint8_t* in, int64_t* totals) const;

  bool is_packed() const { return is_packed_; }
  const int64_t* data() const { return table_.data(); }

  // Writes layout.row_width() integers for each of the rows, packed or not.
  void gather(std::span<const Row> rows, int64_t* out) const;

 private:
  const RowStats* stats_ = nullptr;
  bool is_packed_ = false;
  size_t width_ = 0;
  Buffer<int64_t> table_;
};

}  // namespace woodlot
