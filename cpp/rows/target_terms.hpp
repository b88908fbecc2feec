// Trees that are grown on the target itself, as a forest's and AdaBoost's are.
#pragma once

#include "rows/totals.hpp"

namespace woodlot {

struct Target {
  size_t n_rows = 0;
  int n_classes = 0;                // 0 for numbers
  const int32_t* labels = nullptr;  // positions among the classes
  const double* numbers = nullptr;
};

class TargetTerms final : public Contributions {
 public:
  // Every row has weight 1, until it is given another.
  TargetTerms(const Target& target, Criterion criterion, const Peers& peers, int n_threads);

  void weigh_by_counts(const uint32_t* counts, int64_t total);

  // Positive weights, of this total over all workers.
  void weigh(const int64_t* weights, int64_t total);

  // The builder's tree, with each leaf's mean, or its classes' shares, or 1 for the commonest.
  Tree harvest(const TreeBuilder& builder, const Sapling& sapling, const BinnedTable& table,
               std::span<const double> cover, bool votes) const;

  void gather(std::span<const Row> rows, int64_t* out) const override;
  double grade(Row row) const override;

 private:
  void set_units(double total, double weight_unit);
  void set_shares(const TreeBuilder& builder, const Sapling& sapling, bool votes, Tree& tree) const;
  void set_means(const TreeBuilder& builder, const Sapling& sapling, Tree& tree) const;

  Target target_;
  const Peers* peers_;
  const uint32_t* counts_ = nullptr;
  const int64_t* weights_ = nullptr;
  int shift_ = 0;
  // Numbers are summed as their distance from the centre, which is at most `reach_`.
  double centre_ = 0.0, reach_ = 0.0, scale_ = 1.0, grade_scale_ = 1.0;
};

}  // namespace woodlot
