// One feature's bins, row by row.
#pragma once

#include <span>
#include <vector>

#include "common/communicator.hpp"

namespace woodlot {

// Only the rows outside the default bin are listed, ascending.
struct SparseColumn {
  std::vector<Row> rows;
  std::vector<uint16_t> bins;
  uint16_t default_bin = 0;

  // Writes the bins of some ascending rows.
  void read(std::span<const Row> wanted, uint16_t* out) const;
};

// Where one feature's bins are: in `data`, or else in `sparse`.
struct BinColumn {
  uint8_t* data = nullptr;
  size_t stride = 0;  // in bins
  bool wide = false;  // 16 bits a bin
  SparseColumn* sparse = nullptr;

  // Calls visit with `data` as a pointer to the bins' type.
  template <class Visitor>
  auto visit(Visitor visit) const {
    return wide ? visit(reinterpret_cast<uint16_t*>(data)) : visit(data);
  }

  // Writes key_of(bin) for some ascending rows, in a separate loop so that the reads overlap.
  template <class KeyOf = std::identity>
  void read(std::span<const Row> rows, uint16_t* __restrict keys, KeyOf key_of = {}) const {
    if (data == nullptr) {
      sparse->read(rows, keys);
      std::transform(keys, keys + rows.size(), keys, key_of);
      return;
    }
    visit([=, step = stride, n = rows.size()](const auto* bins) {
      if (step == 1) {
#pragma GCC unroll 8
        for (size_t i = 0; i < n; ++i) keys[i] = key_of(bins[rows[i]]);
      } else {
        for (size_t i = 0; i < rows.size(); ++i) keys[i] = key_of(bins[rows[i] * step]);
      }
    });
  }
};

}  // namespace woodlot
