// A sum of floating-point values that does not depend on their order.
#pragma once

#include "common/maths.hpp"

namespace woodlot {

// The sum is kept as two integers. The second sums what rounding leaves of each term, which doubles
// the precision.
class ExactSum {
 public:
  ExactSum(double largest_size, int64_t n_terms)
      : scale_(scale_for(largest_size, term_bits(n_terms))),
        finer_(std::ldexp(1.0, term_bits(n_terms))) {}

  void add(double term, int64_t* sum) const {
    const int64_t whole = nearest(term * scale_);
    sum[0] += whole;
    sum[1] += nearest((term * scale_ - double(whole)) * finer_);
  }

  double value(const int64_t* sum) const {
    return (double(sum[0]) + double(sum[1]) / finer_) / scale_;
  }

 private:
  double scale_, finer_;
};

}  // namespace woodlot
