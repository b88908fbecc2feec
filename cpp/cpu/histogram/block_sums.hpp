// What one node's rows occupy of one part of a sparse matrix, and bounds on the gains there.
#pragma once

#include "cpu/data/sparse_rows.hpp"
#include "tree/criteria.hpp"

namespace woodlot {

// A node with one value, in the terms of criteria.hpp. With the sum g on the weight a of one side,
// the gain is (g − mean · a)² · weight² / (a (weight − a)), where `weight` is that of both sides.
struct NodeBounds {
  CutRules rules;
  int64_t n_rows;
  double mean, weight;
  double least_row_weight, least_side_weight;

  // The node's rows are those with its label.
  const uint32_t* row_labels;
  uint32_t label;
  const int64_t* pairs;
};

class BlockSums {
 public:
  // Starts again with these rows. Without their `pairs`, it only counts each feature's entries.
  void set(const SparseRows& part, std::span<const Row> rows, const int64_t* pairs,
           const SumLayout& layout);

  // Takes away some of the rows, which were set with their pairs.
  void subtract(std::span<const Row> rows, const int64_t* pairs);

  // Takes away rows that have been summed. The bounds are then widened, and not lost.
  void subtract(const BlockSums& others, const SumLayout& layout, double least_side_weight);

  // Returns every feature that has entries, and maybe some that no longer do.
  std::span<const uint32_t> occupied() const { return occupied_; }
  int64_t n_entries(uint32_t feature) const { return features_[feature].n_entries; }

  // Returns false only if no cut of the feature can have this gain. It goes by what `bound` last
  // found, allowing for the entries lost since then and for the change in the node's mean.
  bool may_reach(uint32_t feature, const NodeBounds& node, double gain) const {
    const FeatureSums& sums = features_[feature];
    const double most =
        (sums.excess + std::abs(node.mean - sums.mean) * sums.root_weight) * node.weight;
    const double rest =
        std::max(node.weight - sums.root_weight * sums.root_weight, node.least_side_weight);
    return most * std::abs(most) >= gain * rest;
  }

  // Returns a bound on the gain of the feature's cuts, which is negative if none is allowed. The
  // bound is made closer wherever it would otherwise reach `gain`.
  double bound(uint32_t feature, const NodeBounds& node, double gain);

 private:
  struct Block {
    int64_t value, packed, size;  // `size` is the sum of the values' magnitudes

    void add(const Block& other) {
      value += other.value, packed += other.packed, size += other.size;
    }
    void subtract(const Block& other) {
      value -= other.value, packed -= other.packed, size -= other.size;
    }
  };

  struct FeatureSums {
    // At `mean`, no cut has a larger |g − mean · a| / √a, nor a larger √a, nor a smaller a.
    double excess = kInfinity, mean = 0, root_weight = 0, least_weight = 0;
    int64_t n_entries = 0;
  };

  void clear();
  void drop_emptied();
  template <class Visitor>
  void for_each_entry(std::span<const Row> rows, const int64_t* pairs, Visitor visit);

  const SparseRows* part_ = nullptr;
  std::vector<Block> blocks_;
  std::vector<FeatureSums> features_;
  std::vector<uint32_t> occupied_;
  size_t n_emptied_ = 0;
  bool has_pairs_ = false;
};

}  // namespace woodlot
