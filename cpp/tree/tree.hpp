// Trees as flat arrays. model/trees.py describes each array.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// One tree. Splits and leaves are each numbered in preorder; a child is a split, or ~leaf.
struct Tree {
  std::vector<int32_t> feature, children;
  std::vector<double> threshold;
  std::vector<uint8_t> missing_left;
  std::vector<float> gain_share;

  std::vector<int32_t> value_row;
  std::vector<uint32_t> row_count;
  std::vector<float> cover, deviation, variance;

  std::vector<double> values;
  std::vector<int64_t> set_start{0};
  std::vector<uint16_t> set_categories;

  int width = 1, output = 0;
  double gain = 0.0;

  // Kept for a trace only: the features that each split chose among, in their drawn order.
  std::vector<std::vector<int32_t>> offered;

  int n_splits() const { return static_cast<int>(feature.size()); }
  int n_leaves() const { return n_splits() + 1; }
  int root() const { return feature.empty() ? ~0 : 0; }
  // Numbers a child among all the nodes, in which the leaves follow the splits.
  int node_of(int child) const { return child < 0 ? n_splits() + ~child : child; }
  double* leaf_values(int leaf) { return &values[size_t(value_row[leaf]) * width]; }
  void give_each_leaf_a_row() {
    values.resize(size_t(n_leaves()) * width);
    value_row.resize(n_leaves());
    std::iota(value_row.begin(), value_row.end(), 0);
  }

  std::span<const uint16_t> categories(int split) const {
    const auto set = static_cast<size_t>(threshold[split]);
    return {set_categories.data() + set_start[set], set_categories.data() + set_start[set + 1]};
  }
};

// A model's trees, one after another. Children count within their tree; sets and rows of values
// count across all.
struct PackedTrees {
  int n_trees = 0, width = 1;
  const int64_t* split_start = nullptr;
  const int32_t* output = nullptr;
  const double* weight = nullptr;

  const int32_t *feature = nullptr, *children = nullptr;
  const double* threshold = nullptr;
  const uint8_t* missing_left = nullptr;

  const int32_t* value_row = nullptr;
  const float* cover = nullptr;

  const double* values = nullptr;
  const int64_t* set_start = nullptr;
  const uint16_t* set_categories = nullptr;

  int n_splits(int tree) const {
    return static_cast<int>(split_start[tree + 1] - split_start[tree]);
  }
  int64_t first_leaf(int tree) const { return split_start[tree] + tree; }

  // The categories that go the other way from the missing values at a categorical split, ascending.
  std::span<const uint16_t> categories(int64_t split) const {
    const auto set = static_cast<size_t>(threshold[split]);
    return {set_categories + set_start[set], set_categories + set_start[set + 1]};
  }

  // Tells whether a value, as Source::read gives it, goes right at the split.
  bool goes_right(int64_t split, double x, bool categorical) const {
    if (!categorical) return (x > threshold[split]) | ((x != x) & !missing_left[split]);
    const auto listed = categories(split);
    const auto code = static_cast<int>(x);
    const uint16_t* first = listed.data();
    for (size_t n = listed.size(); n > 1; n -= n / 2) first += first[n / 2] <= code ? n / 2 : 0;
    return (!listed.empty() && *first == code) == (missing_left[split] != 0);
  }
};

}  // namespace woodlot
