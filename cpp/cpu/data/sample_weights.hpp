// The weight of each row.
#pragma once

#include "cpu/data/dataset.hpp"

namespace woodlot {

// The user's weights, of mean 1, and their fixed-point form.
class SampleWeights {
 public:
  explicit SampleWeights(const Dataset& data) : weights_(data.weights) {
    if (weights_ == nullptr) return;
    largest_ = largest_over(data, [weights = weights_](size_t row) { return weights[row]; });
    scale_ = scale_for(largest_, term_bits(data.communicator.total_rows));
  }

  const double* data() const { return weights_; }
  double largest() const { return largest_; }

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
