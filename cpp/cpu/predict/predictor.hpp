// The leaves that rows reach in a model's trees, and the sum of their values.
#pragma once

#include <mutex>

#include "cpu/predict/compact_trees.hpp"
#include "cpu/predict/sweep.hpp"

namespace woodlot {

// Any number of threads may use one predictor at once.
class Predictor {
 public:
  Predictor(const PackedTrees& trees, std::vector<Feature> features, std::vector<double> base);

  const PackedTrees& trees() const { return trees_; }
  std::span<const Feature> features() const { return features_; }
  size_t n_outputs() const { return base_.size(); }

  struct Request {
    int first_tree, end_tree, n_threads;
  };

  // Adds the trees' weighted values, in order, to the base or else to what `scores` holds. If
  // there are `voters`, a row of bits for each tree says which rows it counts for.
  void add(const Source& source, Request request, bool from_base, const uint8_t* voters,
           double* scores) const;

  // Writes each row's leaf in each of the trees.
  void apply(const Source& source, Request request, int32_t* leaves) const;

 private:
  const CompactTrees* compact_for(size_t n_rows, size_t n_trees, int n_threads) const;

  template <class Start, class Visitor>
  void visit_leaves(const Source& source, Request request, Start start, Visitor visit) const;

  PackedTrees trees_;
  std::vector<Feature> features_;
  std::vector<double> base_;
  std::vector<int> used_;
  std::vector<uint8_t> categorical_;
  mutable std::once_flag sweep_built_;
  mutable std::optional<Sweep> sweep_;
  mutable std::mutex compact_mutex_;
  mutable std::optional<CompactTrees> compact_;
};

}  // namespace woodlot
