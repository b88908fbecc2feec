// A dense bin matrix's copy by rows, which histograms read.
#pragma once

#include "common/binning.hpp"
#include "cpu/data/bin_column.hpp"
#include "cpu/runtime/buffer.hpp"

namespace woodlot {

// The features that share one byte of a row, as the digits of a number with the first lowest. A row
// is then added once for them all.
struct Bundle {
  struct Digit {
    int feature, lowest_bin, n_bins;
  };

  std::vector<Digit> digits;  // a lone one is the bin itself
  int n_codes = 1;

  bool is_joint() const { return digits.size() > 1; }
};

// Consecutive features, stored by row, whose histogram fits in cache together. Cells count from
// the feature group's first.
struct FeatureGroup {
  static constexpr size_t kMostBytes = 32, kMostCells = 1 << 15;

  int first_feature = 0, end_feature = 0;
  size_t first_cell = 0, n_cells = 0;

  // A row holds the 16-bit bins, then the bundles, padded to a power of two.
  std::vector<int> features16;
  std::vector<Bundle> bundles;
  size_t stride = 0;
  Buffer<uint8_t> rows;

  // Features that are mostly in one bin list only the other rows' cells. The default bin's sums are
  // what the others leave of the total.
  std::vector<int> sparse;
  Buffer<size_t> entry_start;
  Buffer<uint16_t> entries;
};

// Some of a feature group's features, which one thread can sum without the others.
struct GroupSlice {
  const FeatureGroup& group;
  size_t first_wide, end_wide, first_bundle, end_bundle;
  bool has_sparse;
  std::span<const int> features;
};

struct DefaultBin {
  int bin = 0;          // one that holds most of the rows, if any does
  double others = 1.0;  // the share of rows in other bins

  bool is_common() const { return others <= 0.5; }
};

class FeatureGroups {
 public:
  FeatureGroups() = default;
  FeatureGroups(std::span<const Binning> binnings, std::span<const BinColumn> columns,
                size_t n_rows, int n_threads);

  std::span<const FeatureGroup> all() const { return groups_; }

  // Calls visit(slice) on the slices of one of `n_pieces` pieces of all the features. The pieces
  // cost about the same, where a cell costs `cell_cost` times as much as a byte of the rows.
  template <class Visitor>
  void for_each_slice(size_t piece, size_t n_pieces, double cell_cost, Visitor visit) const {
    const size_t end = first_unit(piece + 1, n_pieces, cell_cost);
    for (size_t unit = first_unit(piece, n_pieces, cell_cost); unit < end;) {
      const size_t next = std::min(end, group_starts_[units_[unit].group + 1]);
      visit(slice(unit, next));
      unit = next;
    }
  }
  size_t n_units() const { return units_.size() - 1; }

  // Returns the feature's bins within its group's rows, if they are there by themselves.
  const BinColumn& column(int feature) const { return in_group_[feature]; }

  DefaultBin default_bin(int feature) const { return defaults_[feature]; }

  // Returns the cost of adding one row to all feature groups, in dense cells.
  double row_cost() const { return row_cost_; }
  // Returns the share of all cells that are outside a common default bin.
  double share_summed() const { return share_summed_; }
  size_t n_joint_cells() const { return n_joint_cells_; }
  // Returns the number of features that have categories or missing values.
  int n_unordered() const { return n_unordered_; }

 private:
  // The least that a slice can hold: a 16-bit feature, a bundle, or a group's sparse features, in
  // that order. Its figures are totals over the units before it. The last unit only marks the end.
  struct Unit {
    size_t group, first_feature, n_cells;
    double row_cost;
  };

  void list_units();
  size_t first_unit(size_t piece, size_t n_pieces, double cell_cost) const;
  GroupSlice slice(size_t first, size_t end) const;
  void plan(std::span<const int> lowest_bins);
  void copy_dense(FeatureGroup& group, int n_threads);
  void list_sparse(FeatureGroup& group, int n_threads);

  std::span<const Binning> binnings_;
  std::span<const BinColumn> columns_;
  size_t n_rows_ = 0;
  std::vector<BinColumn> in_group_;
  std::vector<DefaultBin> defaults_;
  std::vector<FeatureGroup> groups_;
  std::vector<Unit> units_{Unit{}};
  std::vector<size_t> group_starts_;  // each group's first unit
  std::vector<int> features_by_unit_;
  double row_cost_ = 0.0, share_summed_ = 0.0;
  size_t n_joint_cells_ = 0;
  int n_unordered_ = 0;
};

}  // namespace woodlot
