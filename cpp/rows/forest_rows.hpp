// The rows' side of a random forest, and of a single tree.
#pragma once

#include "cpu/builders.hpp"
#include "rows/draw.hpp"
#include "rows/target_terms.hpp"

namespace woodlot {

struct ForestSettings {
  int64_t n_draws = 0;      // 0: every tree has every row, with its weight
  bool votes = false;       // leaves name one class
  bool deviations = false;  // leaves note one quantile of their targets
};

class ForestRows {
 public:
  ForestRows(const BinnedTable& table, const Target& target, const double* weights,
             TreeSettings tree_settings, ForestSettings settings, Key seed, const Peers& peers,
             int n_threads);

  // Trees number [first, first + n).
  std::vector<Tree> grow(int64_t first, size_t n);

  // How often that tree drew each row.
  void count_draws(int64_t tree, int n_threads, uint32_t* counts) const;

  // A row of bits for each of those trees, set for the rows that it did not draw.
  void mark_out_of_bag(int64_t first, size_t n, uint8_t* bits);

  size_t n_rows() const { return target_.n_rows; }
  int n_threads() const { return builders_.n_threads(); }

 private:
  Tree grow_one(int64_t number, int slot, int n_threads);
  void set_deviations(int64_t number, const Sapling& sapling, int slot, int n_threads, Tree& tree);

  const BinnedTable& table_;
  Target target_;
  TreeSettings tree_settings_;
  ForestSettings settings_;
  Key seed_;
  Builders builders_;
  SampleWeights weights_;
  Buffer<int64_t> fixed_weights_;
  TargetTerms terms_;
  Draw draw_;
  std::vector<Buffer<uint32_t>> counts_, leaf_of_;  // by slot
};

}  // namespace woodlot
