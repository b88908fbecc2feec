// Exact weighted quantiles by selection, for rows that are all on one worker.
#pragma once

#include <vector>

#include "common/communicator.hpp"

namespace woodlot {

// The rows of each group, together.
class RowGroups {
 public:
  // A row whose group is `n_groups` is left out.
  RowGroups(std::span<const uint32_t> group_of, size_t n_groups);

  // Fills the values' ordered_bits and, if asked, their weights, for some rows.
  using Reader = std::function<void(std::span<const Row> rows, int64_t* values, int64_t* weights)>;

  // Gives the same answers as `quantiles` in quantiles.hpp. Unless `weighted`, every row weighs 1.
  std::vector<double> quantiles(double alpha, bool weighted, int n_threads,
                                const Reader& read) const;

 private:
  std::vector<Row> rows_;
  std::vector<uint32_t> starts_;
};

}  // namespace woodlot
