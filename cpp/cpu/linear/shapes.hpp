// The few smooth functions of a feature that a linear model may add up, tabulated on its bins.
#pragma once

#include "common/binning.hpp"

namespace woodlot {

// The intercept's column, which is large so that the penalty hardly holds it back. No shape is
// larger.
inline constexpr double kLargestShape = 8.0;

using Shape = std::vector<double>;

// Returns a feature's shapes, given the weight in each of its bins. The penalty holds a larger
// shape back less.
//
// Each category has a shape. A number has its standard score, softly clipped, its rank and that
// rank's square. Missing values have a shape of their own.
std::vector<Shape> shapes_of(const Binning& binning, std::span<const double> bin_weights);

}  // namespace woodlot
