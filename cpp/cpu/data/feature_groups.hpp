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

  // Returns the feature's bins within its group's rows, if they are there by themselves.
  const BinColumn& column(int feature) const { return in_group_[feature]; }

  DefaultBin default_bin(int feature) const { return defaults_[feature]; }

  // Returns the cost of adding one row to all feature groups, in dense cells.
  double row_cost() const { return row_cost_; }
  // Returns the share of all cells that are outside a common default bin.
  double share_summed() const { return share_summed_; }
  size_t n_joint_cells() const { return n_joint_cells_; }

 private:
  void plan(std::span<const int> lowest_bins);
  void copy_dense(FeatureGroup& group, int n_threads);
  void list_sparse(FeatureGroup& group, int n_threads);

  std::span<const Binning> binnings_;
  std::span<const BinColumn> columns_;
  size_t n_rows_ = 0;
  std::vector<BinColumn> in_group_;
  std::vector<DefaultBin> defaults_;
  std::vector<FeatureGroup> groups_;
  double row_cost_ = 0.0, share_summed_ = 0.0;
  size_t n_joint_cells_ = 0;
};

}  // namespace woodlot
