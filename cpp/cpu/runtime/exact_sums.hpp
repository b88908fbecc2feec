// Sums of floating-point values that do not depend on threads or workers.
#pragma once

#include "common/communicator.hpp"

namespace woodlot {

// Returns each group's sum, whatever the order of the rows. With no `groups`, there is one sum.
std::vector<double> exact_sums(std::span<const double> values, const int32_t* groups,
                               size_t n_groups, const Communicator& communicator, int n_threads);

// Returns each group's number of rows.
std::vector<int64_t> count_by_group(std::span<const int32_t> groups, size_t n_groups,
                                    const Communicator& communicator, int n_threads);

}  // namespace woodlot
