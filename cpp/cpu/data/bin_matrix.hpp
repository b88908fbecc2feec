// The training rows as bins, by column for partitions and by row for histograms.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "cpu/data/feature_groups.hpp"
#include "cpu/data/source.hpp"
#include "cpu/data/sparse_rows.hpp"

namespace woodlot {

// A sparse matrix gives the same trees as a dense one, but workers cannot share it.
class BinMatrix {
 public:
  static constexpr size_t kSpareRows = 256;  // that may be read past the end of a dense column

  // Makes room for these features, after those of `base` if there is one, whose bins it shares: all
  // of them, or else `base_features` in that order.
  BinMatrix(std::vector<Binning> binnings, size_t n_rows, const BinMatrix* base,
            const std::optional<std::vector<int>>& base_features, bool sparse = false);
  BinMatrix(const BinMatrix&) = delete;

  // Bins a piece of the table into the rows from `first_row` on. Pieces come in order.
  void fill(const Source& source, std::span<const Feature> features, size_t first_row,
            int n_threads);

  // Builds the copy by rows, once every column is filled.
  void arrange(int n_threads);

  size_t n_rows() const { return n_rows_; }
  int n_features() const { return static_cast<int>(binnings_.size()); }
  std::span<const Binning> binnings() const { return binnings_; }
  int most_bins() const { return most_bins_; }
  size_t first_cell(int feature) const { return first_cell_[feature]; }
  size_t n_cells() const { return first_cell_.back(); }

  const BinColumn& column(int feature) const { return columns_[feature]; }

  // A few scattered rows are quicker to read from their feature group, at one cache line each.
  const BinColumn& column(int feature, size_t n_rows_read) const {
    return n_rows_read < few_rows_ ? groups_.column(feature) : columns_[feature];
  }

  // If any column is sparse, all are once it is arranged, and there are no feature groups.
  bool is_sparse() const { return is_sparse_; }
  const FeatureGroups& groups() const { return groups_; }

  // Returns the rows of the features that can fill a leaf of this size. They are made on first use.
  std::span<const SparseRows> sparse_rows(size_t min_rows_leaf, int n_threads) const;

 private:
  void add_dense_columns(std::span<const Binning> binnings);
  SparseColumn* make_sparse_columns(size_t n);
  void fill_sparse(const Source& source, std::span<const Feature> features, size_t first_row,
                   int n_threads);
  void list_dense_columns(int n_threads);

  size_t n_rows_;
  std::vector<Binning> binnings_;
  std::vector<size_t> first_cell_{0};
  int most_bins_ = 1;
  std::vector<std::shared_ptr<void>> storage_;
  std::vector<BinColumn> columns_;
  bool is_sparse_ = false;
  FeatureGroups groups_;
  size_t few_rows_ = 0;
  mutable std::mutex sparse_rows_mutex_;
  mutable std::map<size_t, std::vector<SparseRows>> sparse_rows_;
};

}  // namespace woodlot
