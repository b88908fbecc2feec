// Prediction for any trees: many walks advance one level at a time, so that their reads overlap.
#pragma once

#include <array>

#include "cpu/data/source.hpp"
#include "cpu/predict/compact_trees.hpp"
#include "cpu/predict/stored_rows.hpp"

namespace woodlot {

// One thread's walks down a model's trees, for one block of rows at a time.
class Walk {
 public:
  static constexpr size_t kMostWalkers = 256;

  // `used` lists the features that the trees split on. Compact trees are only a quicker way.
  Walk(const PackedTrees& trees, const CompactTrees* compact, std::span<const Feature> features,
       std::span<const int> used, std::span<const uint8_t> categorical)
      : trees_(trees),
        compact_(compact),
        features_(features),
        used_(used),
        categorical_(categorical) {}

  void read(const Source& source, size_t begin, size_t n);

  // Reads sparse rows, at the cost of their entries and the last ones'. It needs no compact trees.
  void read(const StoredRows& stored, size_t begin, size_t n);

  // Returns how many trees make enough walks, for the rows that were read.
  int trees_at_once() const {
    return static_cast<int>(std::max<size_t>(1, kMostWalkers / n_rows_));
  }

  // Returns the rows' leaves in trees [first, end), tree by tree.
  const int32_t* find_leaves(int first, int end);

 private:
  struct Walker {
    int32_t node;  // a split, counted within its tree, or ~leaf
    uint32_t first_split, row, number;
  };

  template <bool kIsPlain>
  void advance_by_value(size_t n_walkers);
  template <bool kHasMissing>
  void advance_by_code(int tree, uint32_t first_row, size_t n_walkers, int32_t* leaves);
  uint32_t settle_tie(size_t from, size_t row) const;

  const PackedTrees& trees_;
  const CompactTrees* compact_;
  std::span<const Feature> features_;
  std::span<const int> used_;
  std::span<const uint8_t> categorical_;
  size_t n_rows_ = 0, n_zeroed_ = 0;
  std::vector<size_t> nonzero_;  // among the values
  Buffer<double> values_;
  Buffer<uint16_t> codes_;  // row by row
  bool has_missing_ = false;
  bool is_plain_ = false;  // if there is one row, with no category and no missing value
  Buffer<int32_t> leaves_;
  std::array<Walker, kMostWalkers> walkers_;
};

}  // namespace woodlot
