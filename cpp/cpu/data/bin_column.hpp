// One feature's bins, row by row.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "common/communicator.hpp"

namespace woodlot {

struct BinColumn;

// Only the rows outside the default bin are listed, ascending. A matrix may have very many short
// columns, so each is small and has one allocation.
class SparseColumn {
 public:
  SparseColumn() = default;

  // Lists a dense column. The default bin is the median's, which is the commonest if any holds most
  // of the rows.
  SparseColumn(const BinColumn& dense, int n_bins, size_t n_rows);

  // Adds entries whose rows follow those that the column has.
  void append(std::span<const Row> new_rows, std::span<const uint16_t> new_bins);

  size_t size() const { return size_; }
  std::span<const Row> rows() const { return {reinterpret_cast<const Row*>(bytes_.get()), size_}; }
  std::span<const uint16_t> bins() const {
    return {reinterpret_cast<const uint16_t*>(rows().data() + size_), size_};
  }

  // Writes the bins of some ascending rows.
  void read(std::span<const Row> wanted, uint16_t* out) const;

  uint16_t default_bin = 0;

 private:
  uint32_t size_ = 0;
  std::unique_ptr<std::byte[]> bytes_;  // the rows, and then the bins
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
