// The distinct values of features, which decide whether their bins can be exact.
#pragma once

#include <optional>

#include "cpu/data/source.hpp"

namespace woodlot {

using DistinctValues = std::optional<std::vector<double>>;

// Returns each feature's sorted values without NaN, or nothing if it has more than `limit`.
std::vector<DistinctValues> distinct_values(const Source& source, std::span<const Feature> features,
                                            size_t limit, int n_threads);

}  // namespace woodlot
