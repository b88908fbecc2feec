// The training table as bins, by column for partitions and by row for histograms.
#pragma once

#include <memory>
#include <span>

#include "core/binning.hpp"
#include "core/peers.hpp"
#include "cpu/buffer.hpp"
#include "cpu/source.hpp"

namespace woodlot {

// Where one feature's bins are.
struct BinColumn {
  uint8_t* data = nullptr;
  size_t stride = 0;  // in bins
  bool wide = false;  // 16 bits a bin

  // Calls visit with `data` as a pointer to the bins' type.
  template <class Visitor>
  auto visit(Visitor visit) const {
    return wide ? visit(reinterpret_cast<uint16_t*>(data)) : visit(data);
  }
};

// Consecutive features, stored by row, whose histogram fits in cache together. Cells count from
// the panel's first.
struct Panel {
  static constexpr size_t kMostBytes = 32, kMostCells = 1 << 15;

  int first_feature = 0, end_feature = 0;
  size_t first_cell = 0, n_cells = 0;

  // A row holds the 16-bit bins, then the 8-bit ones, padded to a power of two.
  std::vector<int> wide, narrow;
  size_t stride = 0;
  Buffer<uint8_t> rows;

  // Features that are mostly in one bin list only the other rows' cells. The usual bin's sums are
  // what the others leave of the total.
  std::vector<int> sparse;
  Buffer<size_t> entry_start;
  Buffer<uint16_t> entries;
};

class BinnedTable {
 public:
  // Room for these features, after those of `base` if there is one, whose bins it shares.
  BinnedTable(std::vector<Binning> binnings, size_t n_rows, const BinnedTable* base = nullptr);
  BinnedTable(const BinnedTable&) = delete;

  // Bins a piece of the table into the rows from `first_row` on.
  void fill(const Source& source, std::span<const Feature> features, size_t first_row,
            int n_threads);

  // Builds the panels, once every column is filled.
  void arrange(int n_threads);

  size_t n_rows() const { return n_rows_; }
  int n_features() const { return static_cast<int>(binnings_.size()); }
  std::span<const Binning> binnings() const { return binnings_; }
  int most_bins() const { return most_bins_; }
  size_t first_cell(int feature) const { return first_cell_[feature]; }
  size_t n_cells() const { return first_cell_.back(); }

  const BinColumn& column(int feature) const { return columns_[feature]; }

  // A few scattered rows are quicker to read from their panel, where a row is one cache line.
  const BinColumn& column(int feature, size_t n_rows_read) const {
    return n_rows_read < few_rows_ ? in_panel_[feature] : columns_[feature];
  }

  // A bin that holds most of the rows, if one does.
  int usual_bin(int feature) const { return usual_bins_[feature]; }

  std::span<const Panel> panels() const { return panels_; }

  // The work of adding one row to all panels, in dense cells.
  double row_cost() const { return row_cost_; }

 private:
  void plan_panels(int n_threads);
  void copy_dense(Panel& panel, int n_threads);
  void list_sparse(Panel& panel, int n_threads);

  size_t n_rows_;
  std::vector<Binning> binnings_;
  std::vector<size_t> first_cell_{0};
  int most_bins_ = 1;
  std::vector<std::shared_ptr<Buffer<uint8_t>>> storage_;
  std::vector<BinColumn> columns_, in_panel_;
  std::vector<int> usual_bins_;
  std::vector<Panel> panels_;
  size_t few_rows_ = 0;
  double row_cost_ = 0.0;
};

}  // namespace woodlot
