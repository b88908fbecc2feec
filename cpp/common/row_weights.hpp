// The weight of each row.
#pragma once

#include "common/maths.hpp"

namespace woodlot {

// The user's weights, of mean 1, and their fixed-point form.
class RowWeights {
 public:
  // With no `weights`, every row weighs 1.
  RowWeights(const double* weights, double largest, int64_t total_rows) : weights_(weights) {
    if (weights != nullptr) largest_ = largest, scale_ = scale_for(largest, term_bits(total_rows));
  }

  const double* data() const { return weights_; }
  double largest() const { return largest_; }
  double at(size_t row) const { return weights_ == nullptr ? 1.0 : weights_[row]; }

  // Returns the row's weight in fixed point. That is at least 1, so that no row is lost.
  int64_t fixed(size_t row) const {
    return weights_ == nullptr ? 1 : std::max<int64_t>(1, nearest(weights_[row] * scale_));
  }

  double unit() const { return 1 / scale_; }

 private:
  const double* weights_;
  double largest_ = 1.0, scale_ = 1.0;
};

}  // namespace woodlot
