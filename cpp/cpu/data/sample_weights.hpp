// The weights of a dataset's rows.
#pragma once

#include "common/row_weights.hpp"
#include "cpu/data/dataset.hpp"

namespace woodlot {

// The scale of the fixed-point form comes from the largest weight on any worker.
class SampleWeights : public RowWeights {
 public:
  explicit SampleWeights(const Dataset& data)
      : RowWeights(data.weights, find_largest(data), data.communicator.total_rows) {}

 private:
  static double find_largest(const Dataset& data) {
    if (data.weights == nullptr) return 1.0;
    return largest_over(data, [weights = data.weights](size_t row) { return weights[row]; });
  }
};

}  // namespace woodlot
