// The design matrix of a linear model, whose columns are the shapes of each feature.
#pragma once

#include "cpu/linear/shapes.hpp"

namespace woodlot {

// A row of the matrix is looked up by its bins, so the matrix is never written out. A product with
// it is a look-up by bin, and a product with its transpose is a histogram. Sums are added in one
// fixed order, so they are the same on every machine, and on any threads.
//
// All other matrices are stored row by row, and have a column for each of `width` raw scores.
class Design {
 public:
  static constexpr size_t kRowBlock = 1024;

  // `bins` is features × rows.
  Design(std::span<const Binning* const> binnings, std::span<const uint16_t> bins,
         std::span<const double> weights, size_t width, int n_threads);

  // Returns each column's weighted sum of squares.
  std::span<const double> sizes() const { return sizes_; }

  void multiply(const double* by_column, double* by_row) const;
  void multiply_transposed(const double* by_row, double* by_column) const;

  // Returns what each bin adds to each raw score under these coefficients, feature after feature.
  std::vector<double> table(const double* coefficients) const;

 private:
  // A cell is a bin that some row is in. Cells and columns are numbered feature after feature.
  struct FeatureColumns {
    std::vector<Shape> shapes;
    std::vector<Shape> by_cell;  // the same, without the empty bins
    size_t first_cell, n_cells, first_column;
  };

  template <class Task>
  void for_each_lanes(Task task) const;

  size_t n_rows_, width_, n_cells_ = 0;
  int n_threads_;
  std::vector<FeatureColumns> features_;
  std::vector<uint32_t> cells_;  // rows × features
  std::vector<double> sizes_;
};

}  // namespace woodlot
