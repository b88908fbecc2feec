// A model's splits as compact records, over values in two bytes, so that each step is short.
#pragma once

#include "cpu/data/bin_finder.hpp"
#include "cpu/runtime/buffer.hpp"
#include "tree/tree.hpp"

namespace woodlot {

// Codes never fall as values rise, and a missing value's is 0. So they settle a split unless the
// value's code is the threshold's, which is rare for a number and always so for a category.
class CompactTrees {
 public:
  static constexpr size_t kMostFeatures = 1 << 16;

  static constexpr uint16_t kLeafCode = UINT16_MAX;

  // Branch 2s leads left from split s, and 2s + 1 right; the trees' roots follow. Each holds what
  // it leads to: a split's code, feature and left branch, or else kLeafCode and its own number.
  // They share a word, so that a step of a walk loads them at once.
  class Branch {
   public:
    Branch(uint16_t code, uint16_t feature, uint32_t next)
        : word_(code | uint64_t{feature} << 16 | uint64_t{next} << 32) {}

    uint32_t code() const { return uint16_t(word_); }
    uint32_t feature() const { return uint32_t(word_) >> 16; }
    uint32_t next() const { return uint32_t(word_ >> 32); }
    bool is_leaf() const { return code() >> 15; }  // Only kLeafCode has its top bit set.

   private:
    uint64_t word_;
  };

  static bool can_hold(const PackedTrees& trees, size_t n_features) {
    return n_features <= kMostFeatures &&
           trees.split_start[trees.n_trees] + trees.n_trees < 1 << 30;
  }

  CompactTrees(const PackedTrees& trees, std::span<const uint8_t> categorical, int n_threads);

  const Branch* branches() const { return branches_.data(); }
  uint32_t root(int tree) const { return first_root_ + tree; }

  // Encodes up to BinFinder::kBlock values, `stride` apart. Returns true if any is missing.
  bool encode(int feature, const double* values, size_t n, uint16_t* codes, size_t stride) const;

 private:
  void choose_edges(const PackedTrees& trees);
  void add_tree(const PackedTrees& trees, int tree);

  std::span<const uint8_t> categorical_;
  std::vector<BinFinder> finders_;
  uint32_t first_root_;
  Buffer<Branch> branches_;
};

}  // namespace woodlot
