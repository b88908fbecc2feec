// Finding the rows that are equal, or near each other.
#pragma once

#include <span>
#include <vector>

#include "common/maths.hpp"

namespace woodlot {

// Returns, for each row, the first row that has the same key.
std::vector<int64_t> first_rows(std::span<const uint64_t> keys);

// Returns the ascending distances from each of the first `n_probes` points to its `n_nearest`
// nearest, itself included. None is more than `farthest`. `points` is dimensions × points.
std::vector<double> nearest_distances(std::span<const float> points, size_t n_points,
                                      size_t n_probes, size_t n_nearest, double farthest,
                                      int n_threads);

}  // namespace woodlot
