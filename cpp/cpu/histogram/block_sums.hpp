// The sums of one node's rows by block, and the bounds that they put on each chain's gain.
//
// The sums are rounded to 32 bits, and the bounds allow for that. They only rule features out, so
// no tree depends on them.
#pragma once

#include "cpu/data/sparse_rows.hpp"
#include "cpu/runtime/buffer.hpp"
#include "tree/criteria.hpp"

namespace woodlot {

// What a row adds to a block: its excess, the excess's magnitude, its weight, and a count of one.
// The excess is the row's value, less its weight times a mean. Around the node's own mean, the
// magnitudes are small and the bounds are close.
typedef int32_t Terms __attribute__((vector_size(16)));

// A node with one value, in the terms of criteria.hpp. With the sum g on the weight a of one side,
// the score is (g − mean · a)² · weight² / (a (weight − a)), where `weight` is that of both sides.
struct BoundedNode {
  CutRules rules;
  int64_t n_rows, row_weights;  // `row_weights` is their sum, without the penalty
  double mean, weight;
  double least_row_weight;
};

// How rows become terms. It is set for one node, and may serve the nodes below it.
class TermScale {
 public:
  TermScale() = default;
  TermScale(const BoundedNode& node, std::span<const Row> rows, const int64_t* pairs);

  // Writes each row's terms, and returns their sum.
  Terms write(std::span<const Row> rows, const int64_t* pairs, std::vector<Terms>& terms) const;

  // Tells whether the bounds will be close for a node whose terms have this sum.
  bool suits(const BoundedNode& node, Terms sum) const;

 private:
  friend class BlockSums;

  SumLayout layout_;
  double mean_ = 0, excess_scale_ = 0;
  int weight_shift_ = 0;
};

// A chain that may have a cut whose score reaches `bound`.
struct Candidate {
  double bound;
  uint32_t chain;
};

// The sums of one part of a matrix.
class BlockSums {
 public:
  // Starts again with these rows.
  void set(const SparseRows& part, std::span<const Row> rows, const Terms* terms);

  // Starts again with a few rows, and sums only the panels in which they can fill a leaf. Such sums
  // cannot take part in a subtraction.
  void set_few(const SparseRows& part, std::span<const Row> rows, const Terms* terms,
               int64_t min_rows);

  // These take away some of the rows. The terms must have the scale of those that were set.
  void subtract(std::span<const Row> rows, const Terms* terms);
  void subtract(const BlockSums& others);

  // Lists the chains in which a cut may reach this score, and returns their number. The list needs
  // room for every lane of the part.
  size_t list_candidates(const BoundedNode& node, const TermScale& scale, double least_score,
                         Candidate* candidates);

 private:
  template <class Visitor>
  void for_each_entry(std::span<const Row> rows, const Terms* terms, Visitor visit);
  void clear(const SparseRows& part);

  const SparseRows* part_ = nullptr;
  Buffer<Terms> blocks_;
  // The live levels ascend. They are in the panels in which a chain may still fill a leaf.
  std::vector<uint32_t> live_;
  bool holds_all_ = false;  // or else only the occupied levels are live, and all others are zero

  // These serve `set_few`. The counts and the bits are zero between uses.
  std::vector<uint32_t> counts_;     // by chain
  std::vector<uint8_t> fills_leaf_;  // by panel
  std::vector<uint64_t> level_bits_;
};

}  // namespace woodlot
