// Trees as flat arrays. model/trees.py describes each array.
#pragma once

#include <span>
#include <vector>

#include "core/maths.hpp"

namespace woodlot {

// One tree. Splits and leaves are each numbered in preorder; a child is a split, or ~leaf.
struct Tree {
  std::vector<int32_t> feature, children;
  std::vector<double> threshold;
  std::vector<uint8_t> gap_left;
  std::vector<float> gain_share;

  std::vector<int32_t> value_row;
  std::vector<float> cover, deviation;

  std::vector<double> values;
  std::vector<int64_t> set_start{0};
  std::vector<uint16_t> set_levels;

  int width = 1, output = 0;
  double gain = 0.0;

  // Kept for a trace only: the features that each split chose among, in their drawn order.
  std::vector<std::vector<int32_t>> offered;

  int n_splits() const { return static_cast<int>(feature.size()); }
  int n_leaves() const { return n_splits() + 1; }
  int root() const { return feature.empty() ? ~0 : 0; }
  double* leaf_values(int leaf) { return &values[size_t(value_row[leaf]) * width]; }

  std::span<const uint16_t> levels(int split) const {
    const auto set = static_cast<size_t>(threshold[split]);
    return {set_levels.data() + set_start[set], set_levels.data() + set_start[set + 1]};
  }
};

// One tree within a model's arrays.
struct TreeView {
  int n_splits, width, output;
  const int32_t *feature, *children;
  const double* threshold;
  const uint8_t* gap_left;
  const int32_t* value_row;
  const float* cover;
  const double* values;
  const int64_t* set_start;
  const uint16_t* set_levels;

  int n_leaves() const { return n_splits + 1; }
  int root() const { return n_splits == 0 ? ~0 : 0; }
  const double* leaf_values(int leaf) const { return values + size_t(value_row[leaf]) * width; }

  // The levels that go the other way from the gaps at a category's split, ascending.
  std::span<const uint16_t> levels(int split) const {
    const auto set = static_cast<size_t>(threshold[split]);
    return {set_levels + set_start[set], set_levels + set_start[set + 1]};
  }
};

}  // namespace woodlot
