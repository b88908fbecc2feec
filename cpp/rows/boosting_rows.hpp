// The rows' side of gradient boosting, for several members that advance together.
#pragma once

#include "cpu/builders.hpp"
#include "rows/slope_terms.hpp"

namespace woodlot {

struct BoostingSettings {
  Loss loss;
  bool newton_gain = true;     // otherwise least squares
  bool vector_leaves = false;  // one tree a round for all classes
  double subsample = 1.0;
  double max_step = kInfinity;
};

class BoostingRows {
 public:
  BoostingRows(const Target& target, const double* weights, TreeSettings tree_settings,
               BoostingSettings settings, const Peers& peers, int n_threads);

  // `start` is each output's first score, for every row or, if it is that short, for all.
  void add_member(const BinnedTable& table, const uint8_t* held_out, std::span<const double> start,
                  Key seed);

  // This round's trees, member by member, each with its leaves' full steps.
  std::vector<Tree> grow(int64_t round);

  // Notes each row's leaves, as `grow` does, in trees that were grown before.
  void revisit(std::span<const Tree* const> trees);

  // Moves the scores by this share of the steps.
  void step(std::span<const Tree* const> trees, double rate);

  size_t n_rows() const { return target_.n_rows; }
  size_t n_members() const { return members_.size(); }
  size_t trees_per_member() const { return trees_per_member_; }
  const Residuals& residuals(size_t member) const { return members_.at(member).residuals; }
  uint32_t* leaves(size_t tree) const;
  bool is_sampled(size_t member, int64_t round, Row row) const;

 private:
  struct Member {
    const BinnedTable& table;
    Key seed;
    Residuals residuals;
    Buffer<uint32_t> leaf_of;
  };

  struct Sample;
  Sample sample_of(const Member& member, int64_t round) const;
  Tree grow_one(size_t index, int64_t round, TreeBuilder& builder, int n_threads);
  Tree harvest(const Member& member, const Sapling& sapling, const TreeBuilder& builder, int output,
               uint32_t* leaf_of) const;
  void step_by_quantile(const Member& member, const Sample& sample, const TreeBuilder& builder,
                        const uint32_t* leaf_of, int n_threads, Tree& tree) const;

  Target target_;
  TreeSettings tree_settings_;
  BoostingSettings settings_;
  Builders builders_;
  SampleWeights weights_;
  int width_;  // of a leaf
  size_t trees_per_member_;
  std::deque<Member> members_;
};

}  // namespace woodlot
