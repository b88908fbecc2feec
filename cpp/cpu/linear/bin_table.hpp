// A sum of one function of each of some features, which one tree for each can stand for.
#pragma once

#include "cpu/data/bin_matrix.hpp"
#include "cpu/data/dataset.hpp"
#include "tree/row_sample.hpp"
#include "tree/tree.hpp"
#include "tree/tree_settings.hpp"

namespace woodlot {

class BinTable {
 public:
  // `values` has a row for each bin, feature after feature, and a column for each raw score.
  BinTable(const BinMatrix& matrix, std::vector<int> features, std::vector<double> values);

  size_t n_rows() const { return matrix_.n_rows(); }
  size_t width() const { return width_; }

  // Writes `base` plus what each row's bins add, as rows × raw scores.
  void write_scores(const double* base, int n_threads, double* scores) const;

  // Returns the nearest tree to each feature's function, on all workers' training rows.
  std::vector<Tree> as_trees(const Dataset& data, const Role* roles,
                             const TreeSettings& settings) const;

 private:
  const BinMatrix& matrix_;
  std::vector<int> features_;
  std::vector<double> values_;
  std::vector<size_t> first_bin_{0};
  size_t width_;
};

}  // namespace woodlot
