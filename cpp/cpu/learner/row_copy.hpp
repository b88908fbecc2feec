// A copy of a few rows of a large table, numbered from 0. Scattered rows take a cache line and a
// page each, whereas their copy stays in the nearest caches.
#pragma once

#include "cpu/histogram/histogram.hpp"

namespace woodlot {

class RowCopy {
 public:
  // Copies the bins and the stats of these rows.
  void fill(const HistogramInput& input, std::span<const Row> rows);

  Row original(Row row) const { return originals_[row]; }
  const BinColumn& column(int feature) const { return columns_[feature]; }
  const int64_t* stats() const { return stats_.data(); }

  // Does for rows of the copy what StatsTable::gather does.
  void gather(std::span<const Row> rows, int64_t* out) const;

 private:
  std::vector<Row> originals_;
  std::vector<BinColumn> columns_;
  Buffer<uint16_t> bins_;
  Buffer<int64_t> stats_;
  size_t width_ = 0;
};

}  // namespace woodlot
