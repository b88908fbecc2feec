// A model's splits in eight bytes each, over values in two, so that a deep tree stays in cache.
#pragma once

#include "core/tree.hpp"
#include "cpu/buffer.hpp"
#include "cpu/ranker.hpp"

namespace woodlot {

// Codes never fall as values rise. So they settle a split unless the value's code is the
// threshold's, which is rare for a number and always so for a category.
class Outline {
 public:
  static constexpr size_t kMostFeatures = 1 << 16;

  // An offset leads to a child, or is 0 if that is a leaf. A gap's code is 0, and taking
  // `gap_right` from it makes it the highest; `code` has had it taken already.
  struct Split {
    uint16_t code, feature;
    uint32_t gap_right : 1, left_offset : 1, right_offset : 30;
  };

  static bool can_hold(const Trees& trees, size_t n_features) {
    return n_features <= kMostFeatures && trees.split_start[trees.n_trees] < 1 << 30;
  }

  Outline(const Trees& trees, std::span<const uint8_t> categorical, int n_threads);

  const Split* splits() const { return splits_.data(); }

  // At most Ranker::kBlock values.
  void encode(int feature, const double* values, size_t n, uint16_t* codes) const;

 private:
  void choose_edges(const Trees& trees);
  void add_tree(const Trees& trees, int tree);

  std::span<const uint8_t> categorical_;
  std::vector<Ranker> rankers_;
  Buffer<Split> splits_;
};

}  // namespace woodlot
