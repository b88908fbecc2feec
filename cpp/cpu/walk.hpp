// Prediction for any trees: many walks advance one level at a time, so that their reads overlap.
#pragma once

#include "core/tree.hpp"
#include "cpu/buffer.hpp"
#include "cpu/source.hpp"

namespace woodlot {

// One thread's walks down a model's trees, for one block of rows at a time.
class Walk {
 public:
  // `used` lists the features that the trees split on.
  Walk(const Trees& trees, std::span<const Feature> features, std::span<const int> used,
       std::span<const uint8_t> categorical)
      : trees_(trees), features_(features), used_(used), categorical_(categorical) {}

  void read(const Source& source, size_t begin, size_t n);

  // How many trees make enough walks, for the rows that were read.
  int trees_at_once() const { return static_cast<int>(std::max<size_t>(1, 256 / n_rows_)); }

  // The rows' leaves in trees [first, end), tree by tree.
  const int32_t* find_leaves(int first, int end);

 private:
  struct Walker {
    uint32_t split, first_split, row, number;
  };

  template <bool kPlain>
  void advance(size_t n_walkers);

  const Trees& trees_;
  std::span<const Feature> features_;
  std::span<const int> used_;
  std::span<const uint8_t> categorical_;
  size_t n_rows_ = 0;
  bool plain_ = true;  // no categories and no gaps
  Buffer<double> values_;
  Buffer<Walker> walkers_;
  Buffer<int32_t> leaves_;
};

}  // namespace woodlot
