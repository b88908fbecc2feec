// Trees that are grown on residuals.
#pragma once

#include "core/random.hpp"
#include "rows/residuals.hpp"

namespace woodlot {

// The residuals of one output, or of all, in fixed point. Rounding is random, so that it is
// unbiased, but keyed by row, so that a row gives the same whenever it is asked.
class SlopeTerms final : public Contributions {
 public:
  // Rows weigh their hessians, or else their sample weights.
  SlopeTerms(const Residuals& residuals, int first_output, int n_outputs, bool by_hessian,
             const SampleWeights& weights, Key key, const Peers& peers);

  void gather(std::span<const Row> rows, int64_t* out) const override;
  void gather_narrow(std::span<const Row> rows, int64_t* out) const override;

 private:
  // Below this, wide sums cost little and the tree is the exact one.
  static constexpr int64_t kFewestNarrowRows = 20'000;

  void fetch(std::span<const Row> rows, Slope* out) const;
  void gather_vectors(std::span<const Row> rows, int64_t* out) const;
  int64_t round_weight(double weight, Row row) const;

  const Slope* slopes_;
  const double* weights_;
  bool by_hessian_;
  Key key_;
  uint32_t first_row_;
  double value_scale_, weight_scale_;
};

}  // namespace woodlot
