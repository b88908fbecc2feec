// The two scans of a histogram that a compiler does not vectorise by itself, as they carry sums.
#pragma once

#include <span>

#include "tree/criteria.hpp"

namespace woodlot {

// Returns the best score_of_one_value of the cuts after the occupied bins from 1 on, with the bin
// as the position.
int64_t best_of_all_bins(const int64_t* pairs, int n_bins, bool missing_left, const int64_t* totals,
                         const CutRules& rules, double direction);

// For sums of the vector shape, returns the best of the cuts after each of `bins`, with `extra` on
// their left. There is room for four `lane_gains` and one of `gains` for each.
int64_t best_of_vectors(const int64_t* histogram, std::span<const uint16_t> bins,
                        const int64_t* extra, const int64_t* totals, RunningSums weight,
                        const CutRules& rules, double* lane_gains, double* gains);

// Sets `sums` to `extra` and these bins together.
void add_vectors(const int64_t* histogram, std::span<const uint16_t> bins, const int64_t* extra,
                 std::span<int64_t> sums);

}  // namespace woodlot
